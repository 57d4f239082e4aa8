package cli

import (
	"runtime"

	"github.com/skein/skein"
)

type versionCmd struct{}

func (*versionCmd) Run(a *app) error {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	if a.JSON {
		printJSON(a.out, map[string]string{"version": skein.Version(), "go": runtime.Version(), "platform": platform})
	} else {
		a.out.printf("skein %s %s %s", skein.Version(), runtime.Version(), platform)
	}
	return nil
}
