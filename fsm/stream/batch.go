package stream

// A batch tracks what one reply has delivered. A worker that crashes on one entry fails all that came
// with it. So a policy can have a suspect entry delivered alone, and then only that entry's own
// failures count against it.
type batch struct {
	started, closed bool
}

// tryAdd counts an entry as part of the batch if it may join, and reports whether it may.
func (b *batch) tryAdd(alone bool) bool {
	if b.closed || alone && b.started {
		return false
	}
	b.started = true
	b.closed = alone
	return true
}
