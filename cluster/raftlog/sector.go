package raftlog

import (
	"encoding/binary"

	"quorill/cluster/datadir"
	"quorill/internal/failpoint"
)

// A sector is the most that every disk writes atomically. Numbers are little-endian.
//
//	payload, 500 bytes | frame number u64 | CRC-32C u32
//	                   '----------- the stamp -------'
//
// Frame numbers rise throughout the life of a log, so whatever a recycled segment still holds has
// lower ones than what is written over it. The checksum starts from the segment's ID and the
// sector's place in it, so a sector that lands elsewhere is invalid.
const (
	sectorBytes  = 512
	payloadBytes = 500
	checksumAt   = 508

	// noFrame is the number in a blank sector and in a segment's header. It is not zero, so that a
	// sector of zeros is never valid.
	noFrame = 1

	// bufferSectors go into one write call. Larger writes are no faster, and Linux caches each as one
	// unit, all of which it counts as dirty whenever a later append changes one sector.
	bufferSectors = 64
)

func sectorsFor(sizeBytes int) int { return (sizeBytes + payloadBytes - 1) / payloadBytes }

func sectorChecksum(sector []byte, segmentID uint32, place int) uint32 {
	return datadir.Checksum(segmentID<<16+uint32(place), sector[:checksumAt])
}

func stamp(sector []byte, segmentID uint32, place int, frame uint64) {
	binary.LittleEndian.PutUint64(sector[payloadBytes:], frame)
	binary.LittleEndian.PutUint32(sector[checksumAt:], sectorChecksum(sector, segmentID, place))
}

func readStamp(sector []byte, segmentID uint32, place int) (frame uint64, valid bool) {
	frame = binary.LittleEndian.Uint64(sector[payloadBytes:])
	stored := binary.LittleEndian.Uint32(sector[checksumAt:])
	return frame, frame >= noFrame && stored == sectorChecksum(sector, segmentID, place)
}

// A sectorWriter cuts a stream of bytes into stamped sectors, and writes them to a segment.
type sectorWriter struct {
	segment *segment
	frame   uint64
	// buffer[:filled] is bound for the sector at place, and those after it.
	buffer []byte
	filled int
	place  int
	err    error
}

// start must be followed by finish.
func (w *sectorWriter) start(s *segment, place int, frame uint64) {
	if w.buffer == nil {
		w.buffer = make([]byte, bufferSectors*sectorBytes)
	}
	*w = sectorWriter{segment: s, frame: frame, buffer: w.buffer, place: place}
}

func (w *sectorWriter) put(data []byte) {
	for len(data) > 0 {
		room := payloadBytes - w.filled%sectorBytes
		copied := copy(w.buffer[w.filled:w.filled+room], data)
		data = data[copied:]
		w.filled += copied
		if copied == room {
			w.endSector()
		}
	}
}

// endSector pads the sector in hand with zeros, and stamps it.
func (w *sectorWriter) endSector() {
	before := w.filled / sectorBytes
	end := (before + 1) * sectorBytes
	clear(w.buffer[w.filled:end])
	stamp(w.buffer[end-sectorBytes:end], w.segment.id, w.place+before, w.frame)
	w.filled = end
	// Writes end on aligned offsets, so that none changes a page that the one before has just
	// dirtied. The kernel might be sending that page to the disk, with a sector half copied.
	if (w.place+before+1)%bufferSectors == 0 {
		w.flush()
	}
}

func (w *sectorWriter) flush() {
	if w.err == nil && w.filled > 0 {
		offset := int64(w.place) * sectorBytes
		failpoint.TearWrite(w.segment.file, w.buffer[:w.filled], offset)
		_, w.err = w.segment.file.WriteAt(w.buffer[:w.filled], offset)
	}
	w.place += w.filled / sectorBytes
	w.filled = 0
}

// finish writes what is left, and returns the first error. It does not sync.
func (w *sectorWriter) finish() error {
	if w.filled%sectorBytes != 0 {
		w.endSector()
	}
	w.flush()
	return w.err
}

// blank writes sectors that belong to no frame, from one place up to another.
func (w *sectorWriter) blank(s *segment, from, to int) error {
	w.start(s, from, noFrame)
	for range to - from {
		w.endSector()
	}
	return w.finish()
}
