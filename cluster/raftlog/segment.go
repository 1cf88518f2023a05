package raftlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/internal/failpoint"
)

const (
	// A segment grows to segmentSectors, or further for one frame that is larger.
	segmentSectors = 8 << 20 / sectorBytes
	headerSectors  = 1

	// A segment that grows for a frame of under largeFrameSectors also gets blankSectors more. For
	// larger frames, writing each sector twice would cost more than the second sync that it saves.
	largeFrameSectors = 64 << 10 / sectorBytes
	blankSectors      = 512 << 10 / sectorBytes
)

// A segment is one file of the log.
//
//	header | frames | blank sectors, or those of frames from before it was recycled | ignored
//	'------------------------ length: all have valid stamps ------------------------'
//
// The header is one sector, whose payload starts with the length in sectors, as a u32.
type segment struct {
	// id names the file, and stays the same when it is recycled.
	id   uint32
	file *os.File
	// length is what the header says.
	length atomic.Int64
	// firstFrame is the number of its first frame. Sectors with lower numbers are left over.
	firstFrame atomic.Uint64
	// end is the place for the next frame.
	end int
	// spareSince is when it last became a spare.
	spareSince time.Time
}

// A position is a place in a segment. The offset counts only the payloads of the sectors.
type position struct {
	segment *segment
	offset  int
}

func segmentName(id uint32) string { return fmt.Sprintf("%08d.seg", id) }

// createSegment durably creates an empty segment.
func createSegment(dir string, id uint32) (*segment, error) {
	file, err := os.OpenFile(filepath.Join(dir, segmentName(id)), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &segment{id: id, file: file}
	err = s.storeLength(headerSectors)
	if err == nil {
		err = datadir.Sync(dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

func openSegment(dir string, id uint32) (*segment, error) {
	path := filepath.Join(dir, segmentName(id))
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrNotExist) {
		return nil, &datadir.Damage{Path: path, Cause: os.ErrNotExist}
	}
	if err != nil {
		return nil, err
	}
	s := &segment{id: id, file: file}
	header, err := s.read(0, headerSectors, func(uint64) {})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	s.length.Store(int64(binary.LittleEndian.Uint32(header)))
	return s, nil
}

func (s *segment) remove() error { return errors.Join(s.file.Close(), os.Remove(s.file.Name())) }

func (s *segment) damaged(format string, args ...any) error {
	return &datadir.Damage{Path: s.file.Name(), Cause: fmt.Errorf(format, args...)}
}

// storeLength durably writes the header. All sectors up to length must be on disk already.
func (s *segment) storeLength(length int) error {
	header := make([]byte, sectorBytes)
	binary.LittleEndian.PutUint32(header, uint32(length))
	stamp(header, s.id, 0, noFrame)
	if _, err := s.file.WriteAt(header, 0); err != nil {
		return err
	}
	s.length.Store(int64(length))
	return syncData(s.file)
}

// hasRoom reports whether a frame of so many sectors may be appended.
func (s *segment) hasRoom(sectors int) bool {
	return s.end == headerSectors || s.end+sectors <= max(segmentSectors, int(s.length.Load()))
}

// append durably adds a frame, and returns where it starts.
func (s *segment) append(w *sectorWriter, f frame, number uint64) (position, error) {
	start := position{s, s.end * payloadBytes}
	w.start(s, s.end, number)
	f.writeTo(w)
	if err := w.finish(); err != nil {
		return start, err
	}
	sectors := f.sectors()
	s.end += sectors
	switch {
	case s.end > int(s.length.Load()):
		return start, s.grow(w, sectors < largeFrameSectors)
	case failpoint.On(failpoint.NoFsync) && len(f.entries) > 0 && f.entries[0].Type == raft.LogCommand:
		return start, nil
	}
	return start, syncData(s.file)
}

// grow syncs a frame that ends beyond the segment's length, and then raises the length.
func (s *segment) grow(w *sectorWriter, addBlanks bool) error {
	length := s.end
	if ahead := min(s.end+blankSectors, segmentSectors); addBlanks && ahead > length {
		// The blanks only save time, so the log goes on without them if the disk has no room.
		if w.blank(s, s.end, ahead) == nil {
			length = ahead
		}
	}
	if err := syncData(s.file); err != nil {
		return err
	}
	failpoint.Crash(failpoint.BeforeSegmentIsLonger)
	return s.storeLength(length)
}

// read checks the sectors from one place up to another, and returns their payloads, joined. It
// passes each sector's frame number to note.
func (s *segment) read(from, to int, note func(frame uint64)) ([]byte, error) {
	buffer := make([]byte, (to-from)*sectorBytes)
	_, err := s.file.ReadAt(buffer, int64(from)*sectorBytes)
	if errors.Is(err, io.EOF) {
		return nil, s.damaged("the file is cut short")
	}
	if err != nil {
		return nil, s.damaged("%w", err)
	}
	for i := range to - from {
		sector := buffer[i*sectorBytes:][:sectorBytes]
		number, valid := readStamp(sector, s.id, from+i)
		if !valid {
			return nil, s.damaged("%w in the sector at byte %d", datadir.ErrChecksum, (from+i)*sectorBytes)
		}
		note(number)
		copy(buffer[i*payloadBytes:], sector[:payloadBytes])
	}
	return buffer[:(to-from)*payloadBytes], nil
}

// readEntry returns the entry at a position, which must have that index and so much data.
func (p position) readEntry(index uint64, dataBytes int) (raft.Log, error) {
	s := p.segment
	firstFrame := s.firstFrame.Load()
	stale := false
	end := sectorsFor(p.offset + entryHeaderBytes + dataBytes)
	payload, err := s.read(p.offset/payloadBytes, end, func(frame uint64) { stale = stale || frame < firstFrame })
	if err != nil {
		return raft.Log{}, err
	}
	entry, ok := decodeEntry(payload[p.offset%payloadBytes:], index)
	if stale || !ok {
		return raft.Log{}, s.damaged("log entry %d is not where it was written", index)
	}
	return entry, nil
}
