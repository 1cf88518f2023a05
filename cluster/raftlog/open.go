package raftlog

import (
	"errors"
	"os"
	"path/filepath"

	"quorill/cluster/datadir"
	"quorill/cluster/watch"
)

// Create replaces whatever log is at path, which is that of raft.db, with an empty one.
func Create(path string, fatal func(error)) (*Log, error) {
	l := newLog(path)
	err := os.RemoveAll(path)
	if err == nil {
		err = l.startEmpty(1)
	}
	return l.start(err, fatal)
}

// Open checks all of the log at path before it changes any of it. It drops a last append that was
// torn by a crash, and converts a log of release 0.1.0.
func Open(path string, fatal func(error)) (*Log, error) {
	l := newLog(path)
	return l.start(l.load(), fatal)
}

func newLog(path string) *Log {
	l := &Log{
		fatal:    func(error) {}, // until start, errors are only returned
		deferred: watch.NewSignal(), closing: make(chan struct{}),
	}
	l.synced.L = &l.mu
	l.metadata = &metadata{path: path, change: l.change, values: map[string][]byte{}}
	l.segments.dir = filepath.Join(filepath.Dir(path), datadir.SegmentsDir)
	l.segments.metadata = l.metadata
	return l
}

func (l *Log) load() error {
	stored, err := l.metadata.load()
	switch {
	case err != nil:
		return err
	case stored == nil:
		l.WasConverted = true
		return convert(l)
	}
	return recoverSegments(l, *stored)
}

// startEmpty removes all segments, and makes first the index of the next entry.
func (l *Log) startEmpty(first uint64) error {
	dir := l.segments.dir
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if err := datadir.Sync(filepath.Dir(dir)); err != nil {
		return err
	}
	l.segments.syncedFrame.Store(noFrame)
	return l.segments.clear(first, func() { l.entries = emptyIndex(first) })
}

// start puts the log into use, unless err says that loading it has failed.
func (l *Log) start(err error, fatal func(error)) (*Log, error) {
	l.segments.preparing.Wait()
	if err == nil {
		err = l.publish()
	}
	if err != nil {
		return nil, errors.Join(err, l.closeFiles())
	}
	l.fatal = fatal
	l.running.Go(l.syncDeferred)
	return l, nil
}
