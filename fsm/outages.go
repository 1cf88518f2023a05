package fsm

import (
	"slices"

	"quorill/fsm/wire"
)

// Timeouts, such as that of a delivery which is not acknowledged, do not count the time when the
// cluster was down. The state remembers the last few outages for this.

// Beyond maxOutages the oldest two are merged, which can only lengthen a timeout.
const maxOutages = 8

// An outage is the time from the last log entry to a new leader's first. The log
// cannot tell how much of it the cluster was down, so timeouts count none of it.
type outage struct{ fromMillis, toMillis int64 }

// outages are in order and do not overlap. Copies of a Progress share them, so they are never
// changed in place.
type outages []outage

// appendTo encodes each outage as two varints: its start and its length.
func (os outages) appendTo(b []byte) []byte {
	for _, o := range os {
		b = wire.AppendInt(b, o.fromMillis)
		b = wire.AppendInt(b, o.toMillis-o.fromMillis)
	}
	return b
}

func readOutages(r *wire.Reader) (os outages) {
	for r.More() {
		fromMillis := r.Int()
		lengthMillis := r.Int()
		os = append(os, outage{fromMillis, fromMillis + lengthMillis})
	}
	return os
}

// until forgets what lies after millis, which only a wrong clock can have put there.
func (os outages) until(millis int64) outages {
	for len(os) > 0 && os[len(os)-1].toMillis > millis {
		last := os[len(os)-1]
		os = os[:len(os)-1]
		if last.fromMillis < millis {
			return append(slices.Clone(os), outage{last.fromMillis, millis})
		}
	}
	return os
}

// with adds the part of an outage that lies after all the others.
func (os outages) with(o outage) outages {
	if len(os) > 0 {
		o.fromMillis = max(o.fromMillis, os[len(os)-1].toMillis)
	}
	if o.fromMillis >= o.toMillis {
		return os
	}
	os = append(slices.Clone(os), o)
	if len(os) > maxOutages {
		os[1].fromMillis = os[0].fromMillis
		os = os[1:]
	}
	return os
}

// deadline returns when the cluster will have been up for forMillis, counting from sinceMillis.
func (os outages) deadline(sinceMillis, forMillis int64) int64 {
	deadline := sinceMillis + forMillis
	for _, o := range os {
		if o.toMillis > sinceMillis && o.fromMillis <= deadline {
			deadline += o.toMillis - max(o.fromMillis, sinceMillis)
		}
	}
	return deadline
}
