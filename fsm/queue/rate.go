package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// A rateLog records when a group made its recent deliveries, so that RATE holds for every period, wherever it
// starts. It has at most one mark for each delivery, and for each millisecond. It is stored as:
//
//	total | lastMillis | counters of marks
type rateLog struct {
	// The Major of a mark is a millisecond that had deliveries, and its Minor is how many came before that.
	marks paged.Map
	// total counts all deliveries, and lastMillis is the time of the newest mark.
	total      uint64
	lastMillis int64
}

func (l *rateLog) appendTo(b []byte) []byte {
	b = wire.AppendUint(b, l.total)
	b = wire.AppendInt(b, l.lastMillis)
	return l.marks.AppendCounters(b)
}

func (l *rateLog) read(r *wire.Reader) {
	l.total = r.Uint()
	l.lastMillis = r.Int()
	l.marks.ReadCounters(r)
}

func (l *rateLog) reset(s *stream.Stream) {
	l.marks.Reset(s.DeletePrefix)
	l.total = 0
	l.lastMillis = 0
}

// isFromTheFuture reports whether the cluster's time has stepped far back. Waiting for it to return would stop the queue.
func (l *rateLog) isFromTheFuture(nowMillis, periodMillis int64) bool {
	return l.lastMillis > nowMillis+max(periodMillis, clockSlackMillis)
}

// left returns how many more deliveries a limit allows now. If that is none, it also returns when it next may.
func (l *rateLog) left(limit, periodMillis, nowMillis int64) (n, dueMillis int64) {
	oldest, _, found := l.marks.Ceil(paged.ID{Major: uint64(max(0, nowMillis-periodMillis))})
	if !found || l.isFromTheFuture(nowMillis, periodMillis) {
		return limit, stream.Never
	}
	if used := int64(l.total - oldest.Minor); used < limit {
		return limit - used, stream.Never
	}
	return 0, int64(oldest.Major) + periodMillis + 1
}

// add records a delivery.
func (l *rateLog) add(s *stream.Stream, periodMillis int64) {
	const oldMarksPerNew = 2
	nowMillis := max(1, s.Call.NowMillis())
	if l.isFromTheFuture(nowMillis, periodMillis) {
		l.reset(s)
	}
	if nowMillis > l.lastMillis {
		for range oldMarksPerNew {
			if l.marks.Len() > 0 && int64(l.marks.Lowest().Major) < nowMillis-periodMillis {
				l.marks.Remove(l.marks.Lowest())
			}
		}
		l.marks.Put(paged.ID{Major: uint64(nowMillis), Minor: l.total}, nil)
		l.lastMillis = nowMillis
	}
	l.total++
}
