package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestALargeWorkspaceIsScannedOnlyWhenALinkMayHaveAppeared(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for i := range watchFrom {
		if err := os.Mkdir(at(fmt.Sprint(i)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var index LinkIndex
	index.under(dir)
	index.under(dir)
	links := index.of(dir)
	if links.watcher.blind {
		t.Fatalf("%s cannot be watched; set TMPDIR to a folder on a local disk", dir)
	}
	for _, step := range []struct {
		what    string
		change  func() error
		scanned bool
		want    []string
	}{
		{"nothing", func() error { return nil }, false, nil},
		{"a new file", func() error { return os.WriteFile(at("1/a.txt"), nil, 0o600) }, false, nil},
		{"a new link", func() error { return os.Symlink("a.txt", at("1/.env")) }, true, []string{"1/.env"}},
		{"a renamed link", func() error { return os.Rename(at("1/.env"), at("2/.env")) }, true, []string{"2/.env"}},
		{"a renamed folder", func() error { return os.Rename(at("2"), at("3/moved")) }, true, []string{"3/moved/.env"}},
		{"a link in that folder", func() error { return os.Symlink("x", at("3/moved/.npmrc")) }, true, []string{"3/moved/.env", "3/moved/.npmrc"}},
		{"a folder from outside", func() error {
			return errors.Join(os.RemoveAll(at("3")), os.Symlink("x", filepath.Join(outside, ".aws")), os.Rename(outside, at("new")))
		}, true, []string{"new/.aws"}},
		{"nothing again", func() error { return nil }, false, []string{"new/.aws"}},
	} {
		before := links.scanned
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		got := slices.Sorted(slices.Values(index.under(dir)))
		if scanned := !links.scanned.Equal(before); !slices.Equal(got, step.want) || scanned != step.scanned {
			t.Errorf("after %s: the links are %q, and scanned is %t", step.what, got, scanned)
		}
	}
}
