package isolation

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

const childName = "isolation-child"

// TestMain lets this binary apply one protection and then try the test's own file and listener.
func TestMain(m *testing.M) {
	if os.Args[0] != childName {
		os.Exit(m.Run())
	}
	protection, file, address := os.Args[1], os.Args[2], os.Args[3]
	// The tries come from a thread that is older than the protection, and did not apply it.
	ready, applied, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		close(ready)
		<-applied
		_, err := os.ReadFile(file)
		fmt.Print("read:", refused(err))
		fmt.Print(" create:", refused(os.WriteFile(file+".new", nil, 0o600)))
		_, err = net.Dial("tcp", address)
		fmt.Print(" dial:", refused(err))
		_, err = syscall.ForkExec("/proc/self/exe", []string{"test", "-test.run=^$"}, nil)
		fmt.Print(" exec:", refused(err))
	}()
	<-ready
	if err := map[string]func() error{"none": func() error { return nil }, "Landlock": restrictAccess, "seccomp": filterCalls}[protection](); err != nil {
		fmt.Print("no protection: ", err)
		syscall.Exit(0)
	}
	close(applied)
	<-done
	// The runtime must still be able to make threads, and to collect.
	var started sync.WaitGroup
	for range 16 {
		started.Add(1)
		go func() { runtime.LockOSThread(); started.Done(); select {} }()
	}
	started.Wait()
	runtime.GC()
	syscall.Exit(0)
}

func refused(err error) string {
	switch {
	case err == nil:
		return "done"
	case errors.Is(err, os.ErrPermission):
		return "refused"
	}
	return err.Error()
}

func TestEachProtectionRefusesByItself(t *testing.T) {
	const all = "read:refused create:refused dial:refused exec:refused"
	want := map[string]string{"none": "read:done create:done dial:done exec:done", "seccomp": all, "Landlock": all}
	if version, err := kernel.LandlockGetABIVersion(); err != nil {
		want["Landlock"] = "no protection: it needs Linux 5.13"
	} else if version < 4 {
		want["Landlock"] = strings.Replace(all, "dial:refused", "dial:done", 1)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for protection, want := range want {
		file := filepath.Join(t.TempDir(), "secret")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := (&exec.Cmd{Path: "/proc/self/exe", Args: []string{childName, protection, file, listener.Addr().String()}}).CombinedOutput()
		if t.Logf("%s: %s", protection, got); err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("%s: got %v, want %q", protection, err, want)
		}
	}
}
