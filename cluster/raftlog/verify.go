package raftlog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"quorill/fsm/wire"
)

// Open checks every entry of the log at path before it changes the file.
func Open(path string, fatal func(error)) (*Log, error) {
	l := &Log{file: logFile{path: path}, fatal: fatal}
	if err := checkPages(path); err != nil {
		return nil, l.file.damaged("%w", err)
	}
	if err := l.file.guarded(l.load); err != nil {
		return nil, err
	}
	var err error
	l.file.bolt, err = openBolt(path, false)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	if err := l.deleteLeftovers(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	if err := l.upgradeFormat(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// deleteLeftovers deletes the records that an interrupted removal has left outside the bounds.
func (l *Log) deleteLeftovers() error {
	belowErr := l.file.bolt.DeleteRange(0, l.file.key(l.first)-1)
	aboveErr := l.file.bolt.DeleteRange(l.file.key(l.last+1), boundsIndex-1)
	return l.checkWrite(errors.Join(belowErr, aboveErr))
}

// load opens the file read-only, checks every record, and closes it again.
func (l *Log) load() (err error) {
	l.file.bolt, err = openBolt(l.file.path, true)
	if err != nil {
		return l.file.damaged("%w", err)
	}
	defer func() { err = errors.Join(err, l.file.bolt.Close()) }()
	if err := l.readStable(); err != nil {
		return err
	}
	var entry raft.Log
	if err := l.file.read(boundsIndex, &entry); err != nil {
		return err
	}
	bounds := wire.NewReader(entry.Data)
	first := bounds.Uint()
	last := bounds.Uint()
	committed := bounds.Uint()
	l.Committed.Store(min(last, committed))
	l.first, l.last = first, first-1
	l.offsets = []int64{0}
	for index := first; index <= last; index++ {
		if err := l.file.read(index, &entry); err != nil {
			return err
		}
		l.extend(&entry)
	}
	return nil
}
