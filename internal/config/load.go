package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"github.com/skein/skein/internal/text/plaintext"
	"github.com/skein/skein/protocol"
)

// FileName is the file that Load looks for in the working folder.
const FileName = "skein.toml"

// Load reads a file and checks its keys and their types; Resolve checks the values.
// An empty path means FileName if there is one, and otherwise nothing is set.
func Load(path string) (Config, error) {
	if path == "" {
		// Lstat, so that a broken link is an error and not a node without its rules.
		if _, err := os.Lstat(FileName); errors.Is(err, fs.ErrNotExist) {
			return Config{}, nil
		}
		path = FileName
	}
	file, err := absolutePath("", path)
	if err != nil {
		return Config{}, invalid{err}
	}
	text, err := plaintext.ReadFile(file, protocol.MaxGoalBytes)
	if err != nil {
		return Config{}, invalid{fmt.Errorf("cannot read the configuration: %w", err)}
	}
	return parse(path, file, text)
}

// parse reads the text of a file. Path is its name in errors, and file its absolute path.
func parse(path, file, text string) (Config, error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return Config{}, invalid{syntaxError(path, text, err)}
	}
	c := Config{File: file, Dir: filepath.Dir(file), source: newSourceMap(path, text)}
	if err := c.source.decode("", document, reflect.ValueOf(&c).Elem()); err != nil {
		return Config{}, err
	}
	return c, nil
}

func syntaxError(path, text string, err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	var syntax *toml.DecodeError
	if !errors.As(err, &syntax) {
		return fmt.Errorf("%s: not valid TOML: %s", path, message)
	}
	line, column := syntax.Position()
	// The parser's own message names only the first byte of a character.
	if rest := strings.Split(text, "\n")[line-1][column-1:]; rest != "" && rest[0] >= utf8.RuneSelf {
		r, _ := utf8.DecodeRuneInString(rest)
		message = fmt.Sprintf("%#U cannot stand outside quotes; use plain quotes and spaces, and put names with accents in quotes", r)
	}
	return fmt.Errorf("%s:%d: not valid TOML at column %d: %s", path, line, column, message)
}
