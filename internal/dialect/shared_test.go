//go:build ci

package dialect_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/skein/skein/internal/dialect"
)

func TestKnownFaultsOfYaegiAreRightOrRefused(t *testing.T) {
	shared := os.Getenv("SKEIN_SHARED")
	if shared == "" {
		t.Fatal("set SKEIN_SHARED to the folder that holds go-programs.txt")
	}
	programs := parsePrograms(t, filepath.Join(shared, "go-programs.txt"))
	unsupported := regexp.MustCompile(`^loop\.go:\d+:\d+: (defer is|type parameters are) not supported; `)
	refused := 0
	for i, want := range compileAll(t, programs, 1) {
		p := programs[i]
		if err := dialect.Check(p.files()); err != nil {
			// Its package variable points to a struct that a method could change.
			if refused++; !unsupported.MatchString(err.Error()) && p.name != "errors_is_own" {
				t.Errorf("%s is ordinary code: %v", p.name, err)
			}
		} else {
			p.agrees(t, want)
		}
	}
	t.Logf("%d programs, %d refused", len(programs), refused)
}
