package importer

import (
	"container/heap"
	"errors"
	"io"
	"slices"
	"sync"
)

// runBytes is how much memory a sorter fills with keys before it writes them to its file.
const runBytes = 8 << 20

// A sorter is an external merge sort of keys. It writes sorted runs to a spool, and merges them as they are read.
type sorter struct {
	compare func(a, b listedKey) int
	spool   *spool
	// maxPendingBytes is the size of a run.
	maxPendingBytes int

	// mu lets several workers add keys.
	mu           sync.Mutex
	pending      []listedKey
	pendingBytes int
	// runEnds has the offset in the spool at which each run ends.
	runEnds []int64
}

func newSorter(compare func(a, b listedKey) int) (*sorter, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	return &sorter{compare: compare, spool: spool, maxPendingBytes: runBytes}, nil
}

func (s *sorter) close() { s.spool.close() }

func (s *sorter) add(keys ...listedKey) error {
	const structBytes = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range keys {
		s.pending = append(s.pending, key)
		s.pendingBytes += structBytes + len(key.name)
	}
	if s.pendingBytes < s.maxPendingBytes {
		return nil
	}
	return s.flush()
}

// flush writes the pending keys as a run. It must be called after the last add.
func (s *sorter) flush() error {
	slices.SortFunc(s.pending, s.compare)
	err := s.spool.add(s.pending...)
	s.runEnds = append(s.runEnds, s.spool.sizeBytes)
	s.pending = nil
	s.pendingBytes = 0
	return err
}

// keys yields the keys in order.
func (s *sorter) keys(yield func(listedKey, error) bool) {
	runs := &runHeap{compare: s.compare}
	var start int64
	for _, end := range s.runEnds {
		r := &run{rest: s.spool.readRange(start, end)}
		start = end
		if err := runs.advance(r); err != nil {
			yield(listedKey{}, err)
			return
		}
	}
	for runs.Len() > 0 {
		r := heap.Pop(runs).(*run)
		if !yield(r.first, nil) {
			return
		}
		if err := runs.advance(r); err != nil {
			yield(listedKey{}, err)
			return
		}
	}
}

// A run is the part of a sorted run that has not been yielded yet.
type run struct {
	first listedKey
	rest  *spoolReader
}

// A runHeap is a heap.Interface that has the run with the lowest first key on top.
type runHeap struct {
	compare func(a, b listedKey) int
	runs    []*run
}

// advance reads a run's next key, and puts the run on the heap unless it has ended.
func (h *runHeap) advance(r *run) (err error) {
	r.first, err = r.rest.next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil {
		heap.Push(h, r)
	}
	return err
}

func (h *runHeap) Len() int           { return len(h.runs) }
func (h *runHeap) Less(i, j int) bool { return h.compare(h.runs[i].first, h.runs[j].first) < 0 }
func (h *runHeap) Swap(i, j int)      { h.runs[i], h.runs[j] = h.runs[j], h.runs[i] }
func (h *runHeap) Push(r any)         { h.runs = append(h.runs, r.(*run)) }

func (h *runHeap) Pop() any {
	last := h.runs[len(h.runs)-1]
	h.runs = h.runs[:len(h.runs)-1]
	return last
}
