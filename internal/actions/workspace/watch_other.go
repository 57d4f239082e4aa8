//go:build !linux

package workspace

// watcher knows of no way to watch folders here, so any of them may have changed.
type watcher struct{}

func newWatcher() *watcher       { return &watcher{} }
func (*watcher) add(string) bool { return false }
func (*watcher) changed() bool   { return true }
func (*watcher) close()          {}
