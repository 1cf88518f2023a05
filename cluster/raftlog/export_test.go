package raftlog

// OpenWatched is Open, and calls beforeSync before each step that it makes durable.
func OpenWatched(path string, beforeSync func()) (*Log, error) {
	l := newLog(path)
	l.BeforeSync = beforeSync
	return l.start(l.load(), func(error) {})
}
