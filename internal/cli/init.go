package cli

import (
	"cmp"
	_ "embed" // for the starting configuration
	"errors"
	"fmt"
	"io/fs"
	"os"
)

//go:embed init.toml
var startingConfig string

type initCmd struct{}

func (*initCmd) Run(a *app) error {
	path := cmp.Or(a.Config, "skein.toml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and is left as it is; name another file with --config", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(startingConfig)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	a.log.printf("Wrote %s. Set OPENAI_API_KEY or choose a model in the file, then:\n  %s", path, a.suggest("run", "What is in this folder?"))
	return nil
}
