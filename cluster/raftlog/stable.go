package raftlog

import (
	"encoding/binary"
	"errors"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"quorill/cluster/datadir"
	"quorill/internal/failpoint"
)

// The term and the vote share one checksummed record that always exists, so a
// vote cannot go missing unnoticed.
const (
	stableKey = "stable"
	// format is stored in that record, and is that of the whole file.
	format = 2
)

// Raft stores a vote by two calls: its term, and then its candidate. A crash between them
// would pair the new term with the last candidate, who would then be granted the vote with
// no check of its log (hashicorp/raft#661). So the term waits in memory for the candidate.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

func (l *Log) readStable() error {
	record, err := l.file.bolt.Get([]byte(stableKey))
	if err != nil {
		return l.file.damaged("the term and vote: %w", err)
	}
	l.stable, err = datadir.DecodeRecord[map[string][]byte](l.file.path, format, record)
	l.file.spacedFrom.Store(unspaced)
	if stored := l.stable[spacedFromKey]; stored != nil {
		l.file.spacedFrom.Store(binary.BigEndian.Uint64(stored))
	}
	return err
}

func (l *Log) writeStable() error {
	record, err := datadir.EncodeRecord(format, l.stable)
	if err != nil {
		return err
	}
	began := l.beginSync()
	defer l.syncs.end(began)
	if failpoint.On(failpoint.NoFsync) {
		// That deliberate defect is meant to lose entries. Without this sync a cluster would lose its
		// membership too.
		defer func() { _ = l.file.bolt.Sync() }()
	}
	return l.checkWrite(l.file.bolt.Set([]byte(stableKey), record))
}

// Set durably stores a value. The term of a vote is stored only with its candidate.
func (l *Log) Set(key, value []byte) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	switch string(key) {
	case voteTermKey:
		l.pendingVoteTerm = value
		return nil
	case voteCandidateKey:
		if l.pendingVoteTerm == nil {
			return errors.New("the candidate of a vote came before its term")
		}
		l.stable[voteTermKey] = l.pendingVoteTerm
		l.pendingVoteTerm = nil
	}
	l.stable[string(key)] = value
	return l.writeStable()
}

// Get returns a stored value. Raft knows a missing one by the error's text.
func (l *Log) Get(key []byte) ([]byte, error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	if value, found := l.stable[string(key)]; found {
		return value, nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

// SetUint64 is Set for a number.
func (l *Log) SetUint64(key []byte, value uint64) error {
	return l.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 is Get for a number.
func (l *Log) GetUint64(key []byte) (uint64, error) {
	value, err := l.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
