package raftlog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"quorill/cluster/datadir"
)

// raft.db has one record, as datadir.EncodeRecord writes it. The record always exists and has a
// checksum, so a vote cannot go missing unnoticed. It maps Raft's keys, and these, to their values:
//
//	"manifest"      a manifest, in JSON
//	"transaction"   the number of the bolt transaction that wrote the record, as a big-endian u64
//
// Bolt keeps old copies of the record in its free pages, and one flipped bit in a page number could
// bring one back. The transaction number exposes that.
const (
	recordKey      = "stable"
	manifestKey    = "manifest"
	transactionKey = "transaction"
	// format is stored in the record, and is also that of the segments.
	format = 3
)

// Raft stores a vote by two calls: its term, and then its candidate. A crash between them
// would pair the new term with the last candidate, who would then be granted the vote with
// no check of its log (hashicorp/raft#661). So the term waits in memory for the candidate.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// metadata is raft.db. It implements raft.StableStore.
type metadata struct {
	path string
	// change runs each write to the file.
	change func(write func() error) error

	mu sync.Mutex
	// bolt is nil until publish, and changes are until then kept in memory.
	bolt        *raftboltdb.BoltStore
	transaction uint64
	values      map[string][]byte
	// pendingVoteTerm is the term of a vote whose candidate is yet to come.
	pendingVoteTerm []byte
}

// load reads the record. It returns no manifest if the file is in format 1 or 2.
func (m *metadata) load() (*manifest, error) {
	transaction, err := checkMetaPages(m.path)
	if err != nil {
		return nil, &datadir.Damage{Path: m.path, Cause: err}
	}
	var record []byte
	err = readBolt(m.path, func(bolt *raftboltdb.BoltStore) (err error) {
		record, err = bolt.Get([]byte(recordKey))
		return err
	})
	if err != nil {
		return nil, err
	}
	m.values, err = datadir.DecodeRecord[map[string][]byte](m.path, format, record)
	if err != nil || m.values[manifestKey] == nil {
		return nil, err
	}
	if binary.BigEndian.Uint64(m.values[transactionKey]) != transaction {
		return nil, &datadir.Damage{Path: m.path, Cause: errors.New("the term and vote are not the newest")}
	}
	var stored manifest
	return &stored, json.Unmarshal(m.values[manifestKey], &stored)
}

// publish atomically replaces the file with a new one that has the record. So bolt never writes to a
// file that it has not made itself, and whose pages nothing has checked.
func (m *metadata) publish() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	unfinished := m.path + ".tmp"
	err := m.create(unfinished)
	if err == nil {
		err = m.store()
	}
	if err == nil {
		err = m.change(func() error { return datadir.Publish(unfinished, m.path) })
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(unfinished))
	}
	return nil
}

func (m *metadata) create(path string) (err error) {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	m.bolt, err = openBolt(path, false)
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, err)
	}
	m.transaction, err = checkMetaPages(path)
	return err
}

// store durably writes the record. The caller holds m.mu.
func (m *metadata) store() error {
	if m.bolt == nil {
		return nil
	}
	m.values[transactionKey] = binary.BigEndian.AppendUint64(nil, m.transaction+1)
	record, err := datadir.EncodeRecord(format, m.values)
	if err != nil {
		return err
	}
	return m.change(func() error {
		if err := m.bolt.Set([]byte(recordKey), record); err != nil {
			return fmt.Errorf("cannot write %s: %w", m.path, err)
		}
		m.transaction++
		return nil
	})
}

func (m *metadata) setManifest(content manifest) error {
	value, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return m.Set([]byte(manifestKey), value)
}

// Set durably stores a value. The term of a vote is stored only with its candidate.
func (m *metadata) Set(key, value []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch string(key) {
	case voteTermKey:
		m.pendingVoteTerm = value
		return nil
	case voteCandidateKey:
		if m.pendingVoteTerm == nil {
			return errors.New("the candidate of a vote came before its term")
		}
		m.values[voteTermKey] = m.pendingVoteTerm
		m.pendingVoteTerm = nil
	}
	m.values[string(key)] = value
	return m.store()
}

// Get returns a stored value. Raft knows a missing one by the error's text.
func (m *metadata) Get(key []byte) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, found := m.values[string(key)]; found {
		return value, nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

// SetUint64 is Set for a number.
func (m *metadata) SetUint64(key []byte, value uint64) error {
	return m.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 is Get for a number.
func (m *metadata) GetUint64(key []byte) (uint64, error) {
	value, err := m.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (m *metadata) closeBolt() error {
	if m.bolt == nil {
		return nil
	}
	return m.bolt.Close()
}
