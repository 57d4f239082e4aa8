package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// watchedWorkspace fills dir with enough folders to be watched.
func watchedWorkspace(t *testing.T, dir string) (*LinkIndex, *workspaceLinks) {
	t.Helper()
	for i := range watchFrom {
		if err := os.Mkdir(filepath.Join(dir, fmt.Sprint(i)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	index := &LinkIndex{}
	index.under(dir)
	index.under(dir)
	links := index.of(dir)
	if links.watcher.blind {
		t.Fatalf("%s cannot be watched; set TMPDIR to a folder on a local disk", dir)
	}
	return index, links
}

func TestALargeWorkspaceIsScannedOnlyWhenALinkMayHaveAppeared(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	index, links := watchedWorkspace(t, dir)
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
		before := links.scans
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		got := slices.Sorted(slices.Values(index.under(dir)))
		if scanned := links.scans != before; !slices.Equal(got, step.want) || scanned != step.scanned {
			t.Errorf("after %s: the links are %q, and scanned is %t", step.what, got, scanned)
		}
	}
}

// A file system may give a new folder the inode of a removed one, and an archive gives it the same time. The test
// does not depend on that: it hands the index the new folder's identity as if it were the old one's.
func TestAFolderThatIsMadeAgainIsWatchedAgain(t *testing.T) {
	for _, name := range []string{".", "1"} {
		dir := t.TempDir()
		index, links := watchedWorkspace(t, dir)
		folder := filepath.Join(dir, name)
		if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
			t.Fatal(err)
		}
		info, err := os.Lstat(folder)
		if err != nil {
			t.Fatal(err)
		}
		if name == "." {
			links.root = info
		} else {
			links.tree.folders[name].info = info
		}
		index.under(dir)
		if err := os.Symlink("a.txt", filepath.Join(folder, ".env")); err != nil {
			t.Fatal(err)
		}
		if got := index.under(dir); !slices.Equal(got, []string{filepath.Join(name, ".env")}) {
			t.Errorf("with a new link in %q, the links are %q", name, got)
		}
	}
}

func TestAnUnusedWorkspaceGivesItsWatchesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		index, links := watchedWorkspace(t, dir)
		first := links.watcher
		time.Sleep(watchFor)
		if synctest.Wait(); !first.blind {
			t.Error("the watches are still open")
		}
		if err := os.Symlink("a.txt", filepath.Join(dir, "1/.env")); err != nil {
			t.Fatal(err)
		}
		if got := index.under(dir); !slices.Equal(got, []string{"1/.env"}) || links.watcher.blind {
			t.Errorf("at the next call the links are %q, and blind is %t", got, links.watcher.blind)
		}
		time.Sleep(watchFor)
		synctest.Wait()
	})
}
