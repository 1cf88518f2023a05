package raftlog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"quorill/cluster/datadir"
	"quorill/internal/failpoint"
)

// A recovery reads the segments in order, and works out the log that they hold. The package comment
// gives the rules.
type recovery struct {
	// next is the number of the frame that should follow.
	next      uint64
	entries   entryIndex
	committed uint64
	// inUse counts the segments up to the last that has a whole frame.
	inUse int
	// torn is the segment that has parts of frame next, if any. They end before the place tornEnd.
	torn    *segment
	tornEnd int
}

// recoverSegments opens the segments of a manifest for l, checks them, and repairs what a crash has left.
func recoverSegments(l *Log, stored manifest) error {
	list := &l.segments
	list.manifest = stored
	r := recovery{next: stored.FirstFrame, entries: emptyIndex(stored.FirstIndex)}
	for i, id := range stored.Segments {
		s, err := openSegment(list.dir, id)
		if err != nil {
			return err
		}
		s.spareSince = time.Now()
		list.spares = append(list.spares, s)
		if err := r.scan(s); err != nil {
			return err
		}
		if s.end > headerSectors {
			r.inUse = i + 1
		}
	}
	if r.next <= stored.SyncedFrame || r.entries.first > stored.FirstIndex || r.entries.last+1 < stored.FirstIndex {
		cause := fmt.Errorf("the entries after %d are missing", r.entries.last)
		return &datadir.Damage{Path: list.dir, Cause: cause}
	}
	if err := r.repair(list); err != nil {
		return err
	}
	list.inUse = slices.Clone(list.spares[:r.inUse])
	list.spares = list.spares[r.inUse:]
	list.syncedFrame.Store(r.next - 1)
	r.entries.dropBefore(stored.FirstIndex)
	l.entries = r.entries
	l.Committed.Store(min(r.committed, r.entries.last))
	return nil
}

// scan checks every sector of a segment, and takes in its whole frames.
func (r *recovery) scan(s *segment) error {
	length := int(s.length.Load())
	frameAt := make([]uint64, 0, length)
	payload, err := s.read(0, length, func(frame uint64) { frameAt = append(frameAt, frame) })
	if err != nil {
		return err
	}
	s.firstFrame.Store(r.next)
	s.end = headerSectors
	for r.torn == nil && s.end < length && frameAt[s.end] == r.next {
		start := position{s, s.end * payloadBytes}
		end := s.end + frameSectors(payload[start.offset:])
		if end > length || !r.allOfNextFrame(frameAt[s.end:end]) {
			break
		}
		f, ok := decodeFrame(payload[start.offset : end*payloadBytes])
		if !ok || !r.replay(f, start) {
			return s.damaged("the frame at byte %d is malformed", s.end*sectorBytes)
		}
		s.end = end
		r.next++
	}
	for place := s.end; place < length; place++ {
		switch number := frameAt[place]; {
		case number < r.next:
		case number == r.next && (r.torn == nil || r.torn == s):
			r.torn, r.tornEnd = s, place+1
		default:
			return s.damaged("entries are missing after %d, and before byte %d", r.entries.last, place*sectorBytes)
		}
	}
	return nil
}

func (r *recovery) allOfNextFrame(numbers []uint64) bool {
	if failpoint.On(failpoint.TrustTornWrites) {
		return true
	}
	return !slices.ContainsFunc(numbers, func(number uint64) bool { return number != r.next })
}

// replay applies a frame to the log, and reports false if it would leave a gap.
func (r *recovery) replay(f frame, start position) bool {
	x := &r.entries
	switch {
	case r.inUse == 0 && start.offset == headerSectors*payloadBytes, f.first < x.first:
		// The oldest segment starts anywhere, even with entries that were later overruled.
		*x = emptyIndex(f.first)
	case f.first > x.last+1:
		return false
	default:
		x.dropFrom(f.first)
	}
	for i := range f.entries {
		x.extend(&f.entries[i])
	}
	x.positions = f.appendPositions(x.positions, start)
	r.committed = max(r.committed, f.committed)
	return true
}

// repair removes what a crash has left, and makes durable what has been read.
func (r *recovery) repair(list *segmentList) error {
	if r.torn != nil {
		// The next frame gets the same number, and parts of both must never add up to a whole.
		if err := list.writer.blank(r.torn, r.torn.end, r.tornEnd); err != nil {
			return err
		}
	}
	listed := map[string]bool{}
	for _, s := range list.spares {
		listed[segmentName(s.id)] = true
		// If only the process died, its last write may be whole and yet not on the disk.
		if err := syncData(s.file); err != nil {
			return fmt.Errorf("cannot write %s: %w", s.file.Name(), err)
		}
	}
	files, err := os.ReadDir(list.dir)
	if err != nil {
		return &datadir.Damage{Path: list.dir, Cause: err}
	}
	for _, file := range files {
		if !listed[file.Name()] {
			if err := os.RemoveAll(filepath.Join(list.dir, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
