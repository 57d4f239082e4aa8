package natsconf

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/skein/skein/internal/service"
	"github.com/skein/skein/internal/testsupport/testport"
	"github.com/skein/skein/protocol"
)

var update = flag.Bool("update", false, "rewrite samples/skein.conf")

func passwordVariable(role Role) string {
	return "SKEIN_" + strings.ToUpper(string(role)) + "_PASSWORD"
}

func TestSampleIsWhatTheEmbeddedServerRuns(t *testing.T) {
	const path = "samples/skein.conf"
	want := must(serverConf(service.Access(), func(role Role) string { return "$" + passwordVariable(role) }))
	if *update {
		check(t, os.WriteFile(path, []byte(want), 0o644))
	}
	if string(must(os.ReadFile(path))) != want {
		t.Errorf("%s is out of date; run go test ./natsconf -run Sample -update", path)
	}
}

func TestAccessWithTheSamplesAndRealServers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary := filepath.Join(dir, "nats-server")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "github.com/nats-io/nats-server/v2").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	// Only the ports differ from the samples.
	free := testport.Addresses(6)
	var moves, env []string
	for i, port := range []int{4222, 4223, 4224, 6222, 6223, 6224} {
		moves = append(moves, fmt.Sprint("127.0.0.1:", port), free[i])
	}
	for _, sample := range must(filepath.Glob("samples/*.conf")) {
		text := strings.NewReplacer(moves...).Replace(string(must(os.ReadFile(sample))))
		check(t, os.WriteFile(filepath.Join(dir, filepath.Base(sample)), []byte(text), 0o600))
	}
	password := secret(sharedSecret).password
	for _, role := range append(Roles(), node, route) {
		env = append(env, passwordVariable(role)+"=p"+password(role))
	}
	routes := regexp.MustCompile(`(SKEIN_ROUTES=)'(.*)'`).FindStringSubmatch(string(must(os.ReadFile(filepath.Join(dir, "n1.conf")))))
	env = append(env, routes[1]+strings.ReplaceAll(routes[2], "PASSWORD", "p"+password(route)))
	for _, conf := range []string{"n1.conf", "n2.conf", "n3.conf"} {
		process := exec.CommandContext(t.Context(), binary, "-c", conf)
		var log strings.Builder
		process.Dir, process.Env, process.Stderr = dir, env, &log
		check(t, process.Start())
		t.Cleanup(func() {
			if _ = process.Wait(); t.Failed() {
				t.Log(log.String())
			}
		})
	}
	var nc *nats.Conn
	eventually(t, func() (err error) {
		nc, err = Connect(t.Context(), External{URL: free[0], User: "node", Password: "p" + password(node)})
		return err
	})
	testAccess(t, newSite(t, nc, 3, func(role Role) Context {
		return Context{URL: free[1], User: string(role), Password: "p" + password(role)}
	}))
}

func TestConnectSaysWhatToFix(t *testing.T) {
	for want, opts := range map[string]*server.Options{
		"max_payload is 1048576 bytes; set it to 33554432": {JetStream: true},
		"JetStream is off":                  {MaxPayload: protocol.MaxMessageBytes},
		"check the url and the credentials": {Username: "node", Password: "another"},
	} {
		opts.Host, opts.Port, opts.StoreDir, opts.NoSigs = "127.0.0.1", server.RANDOM_PORT, t.TempDir(), true
		s := must(server.NewServer(opts))
		s.Start()
		_, err := Connect(t.Context(), External{URL: "nats://node:hunter2@" + s.Addr().String()})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
		s.Shutdown()
		s.WaitForShutdown()
	}
}

func TestConnectWithACredsFile(t *testing.T) {
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	claims := jwt.NewAccountClaims(must(account.PublicKey()))
	claims.Limits.DiskStorage = jwt.NoLimit
	resolver := &server.MemAccResolver{}
	check(t, resolver.Store(claims.Subject, must(claims.Encode(operator))))
	check(t, resolver.Store(must(system.PublicKey()), must(jwt.NewAccountClaims(must(system.PublicKey())).Encode(operator))))
	s := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, StoreDir: t.TempDir(), NoSigs: true, JetStream: true, MaxPayload: protocol.MaxMessageBytes,
		TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: resolver, SystemAccount: must(system.PublicKey()),
	}))
	s.Start()
	defer s.WaitForShutdown()
	defer s.Shutdown()
	creds, token := filepath.Join(t.TempDir(), "node.creds"), must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
	check(t, os.WriteFile(creds, must(jwt.FormatUserConfig(token, must(user.Seed()))), 0o600))
	nc, err := Connect(t.Context(), External{URL: s.Addr().String(), CredsFile: creds})
	check(t, err)
	nc.Close()
}
