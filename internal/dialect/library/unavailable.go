package library

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Standard returns the standard packages that source may import.
func Standard() []string {
	return slices.DeleteFunc(Paths(), func(p string) bool { return strings.Contains(p, ".") })
}

// Unavailable returns the error for a package that is not exposed, given by path or by name.
func Unavailable(importPath string) error {
	remedy := cmp.Or(Remedy(path.Base(strings.TrimSuffix(importPath, "/v2"))),
		"write it out, or use an action or one of "+strings.Join(Standard(), ", "))
	return fmt.Errorf("package %q is not available: %s", importPath, remedy)
}

// Remedy says what to do without a package ("os") or a function ("time.Now")
// that people often reach for, or returns "".
func Remedy(name string) string {
	switch name {
	case "os", "ioutil", "fs", "filepath.Abs", "filepath.EvalSymlinks", "filepath.Glob", "filepath.Walk", "filepath.WalkDir":
		return "code here has no files or environment; use an action such as read_file, list_dir or write_file, and return instead of exiting"
	case "exec", "syscall", "signal":
		return "code here cannot start a process; use an action such as shell"
	case "http", "net", "smtp", "sql":
		return "code here has no network; use an action, and net/url to parse an address"
	case "time.Now", "time.Since", "time.Until":
		return "code here has no clock; write the date out with time.Date or time.Parse, or get it from an action"
	case "time.Sleep", "time.After", "time.AfterFunc", "time.Tick", "time.NewTicker", "time.NewTimer":
		return "code here cannot wait; leave it out, since each call returns only when it is done"
	case "rand", "uuid":
		return "code here has no randomness; derive values from a hash such as sha256.Sum256, or write a seeded generator"
	case "sync", "atomic", "context", "errgroup", "runtime":
		return "code here runs in one goroutine; make the calls one after another, with plain variables"
	case "log", "slog":
		return "print with fmt.Println, and return an error instead of log.Fatal"
	case "reflect":
		return "use a type switch or %T, and slices.Equal, maps.Equal or json.Marshal to compare"
	case "template":
		return "use fmt.Sprintf or strings.NewReplacer"
	case "xml", "yaml", "toml":
		return "pick out the parts with strings or regexp, or have an action convert the text to JSON"
	case "gzip", "zip", "tar", "flate", "zlib":
		return "unpack it with an action such as shell"
	case "fmt.Scan", "fmt.Scanf", "fmt.Scanln":
		return "code here has no input; use fmt.Sscan on a string"
	}
	return ""
}
