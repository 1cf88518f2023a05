package raftlog

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"quorill/internal/failpoint"
)

const (
	// spareLifetime is how long a segment waits to be recycled before its space is given back.
	spareLifetime = 5 * time.Second
	// A file system that frees much at once holds up fsyncs, so only so many segments go in a step.
	removedPerStep = 4
)

// A manifest is what raft.db knows of the segments.
type manifest struct {
	// Segments has their IDs, in the order in which they are filled. The spares come last, so moving
	// on to one changes nothing here.
	Segments []uint32 `json:"segments"`
	// LastID is the highest ID that has been used.
	LastID uint32 `json:"last_id"`
	// FirstIndex is where the log starts, and FirstFrame is the number of the first segment's first frame.
	FirstIndex uint64 `json:"first_index"`
	FirstFrame uint64 `json:"first_frame"`
	// SyncedFrame is a frame that was on disk when the manifest was written.
	SyncedFrame uint64 `json:"synced_frame"`
}

// A segmentList is the log's files. It appends frames to them, and creates, recycles and removes
// them. Calls of append, testSync and clear must not overlap.
type segmentList struct {
	dir      string
	metadata *metadata
	writer   sectorWriter
	// syncedFrame is the number of the last frame.
	syncedFrame atomic.Uint64
	preparing   sync.WaitGroup

	// changing orders the changes to the manifest, and is held through their fsyncs. An append takes
	// it only if it needs a spare and finds none.
	changing sync.Mutex
	manifest manifest

	mu sync.Mutex
	// Frames are appended to the last of inUse.
	inUse, spares []*segment
}

// append durably adds a frame, and returns where it starts.
func (l *segmentList) append(f frame) (position, error) {
	s, err := l.segmentFor(f.sectors())
	if err != nil {
		return position{}, err
	}
	endBefore := s.end
	start, err := s.append(&l.writer, f, l.syncedFrame.Load()+1)
	if err != nil {
		return start, fmt.Errorf("cannot write %s: %w", s.file.Name(), err)
	}
	l.syncedFrame.Add(1)
	if half := segmentSectors / 2; endBefore < half && s.end >= half {
		// If this fails, the append that needs the spare tries again.
		l.preparing.Go(func() { _ = l.ensureSpare() })
	}
	return start, nil
}

// testSync does what a small append does to the disk, and changes nothing.
func (l *segmentList) testSync() error {
	s, err := l.segmentFor(0)
	if err != nil {
		return err
	}
	return s.storeLength(int(s.length.Load()))
}

// segmentFor returns the segment for the next frame, which has so many sectors.
func (l *segmentList) segmentFor(sectors int) (*segment, error) {
	for {
		if s := l.currentOrSpare(sectors); s != nil {
			return s, nil
		}
		if err := l.ensureSpare(); err != nil {
			return nil, err
		}
	}
}

func (l *segmentList) currentOrSpare(sectors int) *segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.inUse); n > 0 && l.inUse[n-1].hasRoom(sectors) {
		return l.inUse[n-1]
	}
	if len(l.spares) == 0 {
		return nil
	}
	s := l.spares[0]
	s.end = headerSectors
	s.firstFrame.Store(l.syncedFrame.Load() + 1)
	l.spares = l.spares[1:]
	l.inUse = append(l.inUse, s)
	return s
}

// ensureSpare creates a segment, unless there is a spare.
func (l *segmentList) ensureSpare() error {
	l.changing.Lock()
	defer l.changing.Unlock()
	all, inUse := l.all()
	if len(all) > inUse {
		return nil
	}
	s, err := createSegment(l.dir, l.manifest.LastID+1)
	if err != nil {
		return fmt.Errorf("cannot add a segment to %s: %w", l.dir, err)
	}
	failpoint.Crash(failpoint.BeforeSegmentIsListed)
	l.manifest.LastID = s.id
	if err := l.storeManifest(append(all, s)); err != nil {
		return errors.Join(err, s.file.Close())
	}
	s.spareSince = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = append(l.spares, s)
	return nil
}

// all returns the segments in order, and how many of them are in use.
func (l *segmentList) all() (segments []*segment, inUse int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.inUse, l.spares), len(l.inUse)
}

// storeManifest durably lists these segments. The caller holds l.changing.
func (l *segmentList) storeManifest(segments []*segment) error {
	l.manifest.Segments = nil
	for _, s := range segments {
		l.manifest.Segments = append(l.manifest.Segments, s.id)
	}
	l.manifest.SyncedFrame = l.syncedFrame.Load()
	return l.metadata.setManifest(l.manifest)
}

// compact durably makes the log start at firstIndex, which is in the segment first, and makes spares
// of the segments before that. In between it calls forget, which must end all reading from them.
func (l *segmentList) compact(firstIndex uint64, first *segment, forget func()) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	all, _ := l.all()
	return l.recycle(slices.Index(all, first), firstIndex, first.firstFrame.Load(), forget)
}

// clear is like compact, but leaves no frame.
func (l *segmentList) clear(firstIndex uint64, forget func()) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	_, inUse := l.all()
	return l.recycle(inUse, firstIndex, l.syncedFrame.Load()+1, forget)
}

// recycle makes spares of the first count segments. The caller holds l.changing.
func (l *segmentList) recycle(count int, firstIndex, firstFrame uint64, forget func()) error {
	all, _ := l.all()
	freed := all[:count]
	l.manifest.FirstIndex = firstIndex
	l.manifest.FirstFrame = firstFrame
	if err := l.storeManifest(slices.Concat(all[count:], freed)); err != nil {
		return err
	}
	forget()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range freed {
		s.spareSince = time.Now()
	}
	l.inUse = l.inUse[count:]
	l.spares = append(l.spares, freed...)
	return nil
}

// removeSpares removes a few of the spares that have waited for at least so long. It leaves one.
func (l *segmentList) removeSpares(waited time.Duration) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	var removed []*segment
	l.mu.Lock()
	for len(l.spares) > 1 && len(removed) < removedPerStep && time.Since(l.spares[0].spareSince) >= waited {
		removed = append(removed, l.spares[0])
		l.spares = l.spares[1:]
	}
	l.mu.Unlock()
	if len(removed) == 0 {
		return nil
	}
	all, _ := l.all()
	if err := l.storeManifest(all); err != nil {
		return errors.Join(err, closeSegments(removed))
	}
	var err error
	for _, s := range removed {
		err = errors.Join(err, s.remove())
	}
	return err
}

// diskBytes returns the size of all segments.
func (l *segmentList) diskBytes() (sum int64) {
	all, _ := l.all()
	for _, s := range all {
		sum += s.length.Load() * sectorBytes
	}
	return sum
}

// storeEnd records in the manifest that all frames so far were synced.
func (l *segmentList) storeEnd() error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if l.manifest.SyncedFrame == l.syncedFrame.Load() {
		return nil
	}
	all, _ := l.all()
	return l.storeManifest(all)
}

func (l *segmentList) close() error {
	l.preparing.Wait()
	all, _ := l.all()
	return closeSegments(all)
}

func closeSegments(segments []*segment) (err error) {
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
