package dialect

import (
	"io"
	"strings"

	"github.com/skein/skein/internal/dialect/check"
	"github.com/skein/skein/internal/dialect/link"
)

// CompileOnly compiles files without running their initializers. A refusal is no error; a fault in the checker is.
func CompileOnly(files map[string]string) error {
	pkg, err := check.Orchestrator(files)
	if err == nil {
		_, err = compile(pkg, false, link.Environment{Stdout: io.Discard})
		return err
	}
	if strings.HasPrefix(err.Error(), "the source could not be checked") {
		return err
	}
	return nil
}
