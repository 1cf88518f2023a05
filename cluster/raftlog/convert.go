package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"quorill/cluster/datadir"
	"quorill/fsm/wire"
)

// Release 0.1.0 kept the entries in raft.db too, in the formats 1 and 2:
//
//	key             data                       in Extensions
//	oldKey(index)   a log entry                CRC-32C of index, term, type and data
//	oldBoundsKey    first | last | committed   the same
//
// In format 2, the keys are oldKeyStep apart from the index under oldSpacedFromKey on.
const (
	oldBoundsKey     = math.MaxUint64
	oldSpacedFromKey = "spaced-from"
	oldKeyStep       = 4
)

// convert copies the entries of an old raft.db into new segments. It leaves that file as it is, and
// publish then replaces it in one step. So after a crash or a failure, either the old log is whole
// and the conversion starts again, or the new one is.
func convert(l *Log) error {
	old := oldLog{spacedFrom: math.MaxUint64}
	if stored := l.values[oldSpacedFromKey]; stored != nil {
		old.spacedFrom = binary.BigEndian.Uint64(stored)
	}
	delete(l.values, oldSpacedFromKey)

	var writeErr error
	err := readBolt(l.path, func(bolt *raftboltdb.BoltStore) error {
		old.bolt = bolt
		first, last, committed, err := old.bounds()
		if err != nil {
			return err
		}
		l.Committed.Store(min(committed, last))
		writeErr = l.startEmpty(first)
		for next := first; next <= last && writeErr == nil; {
			entries, err := old.readFrame(next, last)
			if err != nil {
				return err
			}
			writeErr = l.StoreLogs(entries)
			next += uint64(len(entries))
		}
		return nil
	})
	if writeErr != nil {
		err = fmt.Errorf("cannot convert %s, which takes room for a second copy of its entries: %w", l.path, writeErr)
	}
	if err != nil {
		l.segments.preparing.Wait()
		return errors.Join(err, os.RemoveAll(l.segments.dir))
	}
	return l.segments.storeEnd()
}

// An oldLog reads the entries of a raft.db in format 1 or 2.
type oldLog struct {
	bolt       *raftboltdb.BoltStore
	spacedFrom uint64
}

func (o oldLog) oldKey(index uint64) uint64 {
	if index > o.spacedFrom {
		return o.spacedFrom + (index-o.spacedFrom)*oldKeyStep
	}
	return index
}

func (o oldLog) bounds() (first, last, committed uint64, err error) {
	record, err := o.read(oldBoundsKey, oldBoundsKey)
	if err != nil {
		return 0, 0, 0, fmt.Errorf("the record of the log's length: %w", err)
	}
	fields := wire.NewReader(record.Data)
	first = fields.Uint()
	last = fields.Uint()
	committed = fields.Uint()
	return first, last, committed, fields.Err()
}

// readFrame returns about a frame's worth of the entries from one index to another.
func (o oldLog) readFrame(from, to uint64) (entries []*raft.Log, err error) {
	for index, sizeBytes := from, 0; index <= to && sizeBytes < maxFrameBytes/2; index++ {
		entry, err := o.read(o.oldKey(index), index)
		if err != nil {
			return nil, fmt.Errorf("log entry %d: %w", index, err)
		}
		entries = append(entries, entry)
		sizeBytes += storedBytes(entry)
	}
	return entries, nil
}

func (o oldLog) read(key, index uint64) (*raft.Log, error) {
	var stored raft.Log
	if err := o.bolt.GetLog(key, &stored); err != nil {
		return nil, err
	}
	entry := &raft.Log{Index: index, Term: stored.Term, Type: stored.Type, Data: stored.Data}
	if stored.Index != key || !bytes.Equal(stored.Extensions, oldChecksum(entry)) {
		return nil, datadir.ErrChecksum
	}
	return entry, nil
}

func oldChecksum(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(nil, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	header = append(header, byte(entry.Type))
	crc := datadir.Checksum(0, header)
	crc = datadir.Checksum(crc, entry.Data)
	return binary.BigEndian.AppendUint32(nil, crc)
}
