package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
	"time"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"quorill/cluster/datadir"
)

func openBolt(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	options := &bbolt.Options{ReadOnly: readOnly, Timeout: time.Second, NoFreelistSync: true}
	return raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
}

// readBolt opens a file for read alone. It returns any error as Damage, and so too bolt's panics
// and memory faults on a bad page.
func readBolt(path string, read func(*raftboltdb.BoltStore) error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
		if err != nil {
			err = &datadir.Damage{Path: path, Cause: err}
		}
	}()
	bolt, err := openBolt(path, true)
	if err != nil {
		return err
	}
	defer func() { _ = bolt.Close() }() // nothing was written
	return read(bolt)
}

// A bolt file starts with two meta pages, of which the one with the higher transaction number is in
// force. These are the offsets of their fields, which are in the machine's byte order.
const (
	metaStartAt       = 16
	metaPageSizeAt    = 24
	metaPagesAt       = 56
	metaTransactionAt = 64
	metaChecksumAt    = 72
)

// checkMetaPages returns the number of a bolt file's last transaction. Given one bad meta page, bolt
// itself would silently use the other, which could take back a vote.
func checkMetaPages(path string) (transaction uint64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Close() }() // nothing was written
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	order := binary.NativeEndian
	meta := make([]byte, metaChecksumAt+8)
	var pageBytes int64
	for page := range int64(2) {
		if _, err := file.ReadAt(meta, page*pageBytes); err != nil {
			return 0, fmt.Errorf("the file is cut short: %w", err)
		}
		hash := fnv.New64a()
		hash.Write(meta[metaStartAt:metaChecksumAt])
		if hash.Sum64() != order.Uint64(meta[metaChecksumAt:]) {
			return 0, fmt.Errorf("%w in meta page %d", datadir.ErrChecksum, page)
		}
		pageBytes = int64(order.Uint32(meta[metaPageSizeAt:]))
		if info.Size() < int64(order.Uint64(meta[metaPagesAt:]))*pageBytes {
			return 0, errors.New("the file is cut short")
		}
		transaction = max(transaction, order.Uint64(meta[metaTransactionAt:]))
	}
	return transaction, nil
}
