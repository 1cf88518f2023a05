package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/fsm/wire"
)

// Open checks every entry of the log at path before it changes the file.
func Open(path string, fatal func(error)) (*Log, error) {
	l := &Log{path: path, fatal: fatal}
	if err := checkPages(path); err != nil {
		return nil, l.damaged("%w", err)
	}
	if err := l.guarded(l.load); err != nil {
		return nil, err
	}
	var err error
	l.bolt, err = openBolt(path, false)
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
	belowErr := l.bolt.DeleteRange(0, l.key(l.first)-1)
	aboveErr := l.bolt.DeleteRange(l.key(l.last+1), boundsIndex-1)
	return l.checkWrite(errors.Join(belowErr, aboveErr))
}

func (l *Log) damaged(format string, args ...any) error {
	return &datadir.Damage{Path: l.path, Cause: fmt.Errorf(format, args...)}
}

// guarded turns bolt's panics and memory faults on a bad page into Damage.
func (l *Log) guarded(read func() error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if p := recover(); p != nil {
			err = l.damaged("%v", p)
		}
	}()
	return read()
}

// read gets a record from the file, and checks it.
func (l *Log) read(index uint64, entry *raft.Log) error {
	return l.guarded(func() error {
		*entry = raft.Log{}
		err := l.bolt.GetLog(l.key(index), entry)
		misplaced := entry.Index != l.key(index)
		entry.Index = index
		if err == nil && (misplaced || !bytes.Equal(entry.Extensions, checksum(entry))) {
			err = datadir.ErrChecksum
		}
		entry.Extensions = nil
		switch {
		case err == nil:
			return nil
		case index == boundsIndex:
			return l.damaged("the record of the log's length: %w", err)
		default:
			return l.damaged("log entry %d: %w", index, err)
		}
	})
}

// load opens the file read-only, checks every record, and closes it again.
func (l *Log) load() (err error) {
	l.bolt, err = openBolt(l.path, true)
	if err != nil {
		return l.damaged("%w", err)
	}
	defer func() { err = errors.Join(err, l.bolt.Close()) }()
	if err := l.readStable(); err != nil {
		return err
	}
	var entry raft.Log
	if err := l.read(boundsIndex, &entry); err != nil {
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
		if err := l.read(index, &entry); err != nil {
			return err
		}
		l.extend(&entry)
	}
	return nil
}
