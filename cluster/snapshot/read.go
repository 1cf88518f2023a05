package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/watch"
	"quorill/internal/failpoint"
)

// A fileReader reads one of a snapshot's files. If the file is not as the
// manifest says, it fails with Damage before it gives the last bytes.
type fileReader struct {
	path string
	want file
	file *os.File
	read file
	err  error
}

// openFile checks that a file exists and has the right size. An error is returned by Read and close.
func (snap *snapshot) openFile(f file) *fileReader {
	r := &fileReader{path: snap.path(f), want: f}
	r.file, r.err = os.Open(r.path)
	if errors.Is(r.err, os.ErrNotExist) {
		r.damaged(os.ErrNotExist)
	}
	if r.err != nil {
		return r
	}
	info, err := r.file.Stat()
	if err != nil {
		r.damaged(err)
	} else if info.Size() != f.Bytes {
		r.damaged(fmt.Errorf("it has %d bytes, and should have %d", info.Size(), f.Bytes))
	}
	return r
}

func (r *fileReader) damaged(cause error) { r.err = &datadir.Damage{Path: r.path, Cause: cause} }

func (r *fileReader) Read(b []byte) (int, error) {
	b = b[:min(int64(len(b)), r.want.Bytes-r.read.Bytes)]
	if r.err != nil {
		return 0, r.err
	}
	if len(b) == 0 {
		return 0, io.EOF
	}
	n, err := r.file.Read(b)
	r.read.Bytes += int64(n)
	r.read.CRC = datadir.Checksum(r.read.CRC, b[:n])
	if err == nil && r.read.Bytes == r.want.Bytes && r.read.CRC != r.want.CRC {
		err = datadir.ErrChecksum
	}
	if err != nil {
		r.damaged(err)
		return 0, r.err
	}
	return n, nil
}

func (r *fileReader) drain() { _, _ = io.Copy(io.Discard, r) }

// close returns the first error that the reader met.
func (r *fileReader) close() error {
	if r.file != nil {
		_ = r.file.Close()
	}
	return r.err
}

// reportDamage stops the node if err is damage, and not, say, a lack of file descriptors.
func (s *Store) reportDamage(err error) {
	if damage, ok := errors.AsType[*datadir.Damage](err); ok {
		s.fatal(damage)
	}
}

// A stream is a snapshot as it is sent to a follower.
//
//	length of the list (4 bytes, big-endian) | the list of files, as a record | each file's bytes
type stream struct {
	store    *Store
	snapshot *snapshot
	header   *bytes.Reader
	rest     []file
	current  *fileReader
}

// Open returns the newest snapshot as a stream, even if id names an older one.
// It reads no file yet.
func (s *Store) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	snap := s.acquire()
	if snap == nil {
		return nil, nil, fmt.Errorf("there is no snapshot %s", id)
	}
	list, err := datadir.EncodeRecord(format, snap.Files)
	if err != nil {
		s.release(snap)
		return nil, nil, err
	}
	header := append(binary.BigEndian.AppendUint32(nil, uint32(len(list))), list...)
	meta := snap.Meta
	meta.Size = int64(len(header))
	for _, f := range snap.Files {
		meta.Size += f.Bytes
	}
	return &meta, &stream{store: s, snapshot: snap, header: bytes.NewReader(header), rest: snap.Files}, nil
}

func (s *stream) Read(b []byte) (int, error) {
	if s.header.Len() > 0 {
		return s.header.Read(b)
	}
	for len(s.rest) > 0 {
		if s.current == nil {
			s.current = s.snapshot.openFile(s.rest[0])
		}
		if n, err := s.current.Read(b); !errors.Is(err, io.EOF) {
			s.store.reportDamage(err)
			return n, err
		}
		_ = s.current.close()
		failpoint.Crash(failpoint.WhileSendingSnapshot)
		s.current = nil
		s.rest = s.rest[1:]
	}
	return 0, io.EOF
}

// Close may be called twice.
func (s *stream) Close() error {
	if s.current != nil {
		_ = s.current.close()
	}
	s.store.release(s.snapshot)
	s.snapshot, s.current, s.rest = nil, nil, nil
	return nil
}

// The scrub reads scrubStepBytes every scrubPause: about 10 MB/s.
const (
	scrubStepBytes = 1 << 20
	scrubPause     = 100 * time.Millisecond
)

// Scrub slowly checks, once each, the files of the newest snapshot, to find
// damage in data that nobody reads.
func (s *Store) Scrub(ctx context.Context) {
	snap := s.acquire()
	s.release(snap)
	if snap == nil {
		return
	}
	for _, f := range snap.Files {
		r := s.openIfKept(f)
		if r == nil {
			continue
		}
		for {
			if _, err := io.CopyN(io.Discard, r, scrubStepBytes); err != nil || !watch.Pause(ctx, scrubPause) {
				break
			}
		}
		s.reportDamage(r.close())
		if ctx.Err() != nil {
			return
		}
	}
}

// openIfKept opens f if the newest snapshot still has it. It keeps no reference to that snapshot,
// which would pin its space for the length of a scrub.
func (s *Store) openIfKept(f file) *fileReader {
	snap := s.acquire()
	defer s.release(snap)
	for _, kept := range snap.Files {
		if kept == f {
			return snap.openFile(f)
		}
	}
	return nil
}
