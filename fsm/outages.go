package fsm

import (
	"slices"

	"quorill/fsm/wire"
)

// maxOutages are remembered. Older ones merge, which can only lengthen a timeout.
const maxOutages = 8

// An outage is the time from the last log entry to a new leader's first. The log
// cannot tell how much of it the cluster was down, so timeouts count none of it.
type outage struct{ fromMillis, toMillis int64 }

// outages are in order and apart. They are shared, and so never changed in place.
type outages []outage

func (os outages) appendTo(b []byte) []byte {
	for _, o := range os {
		b = wire.AppendInt(wire.AppendInt(b, o.fromMillis), o.toMillis-o.fromMillis)
	}
	return b
}

func readOutages(r *wire.Reader) (os outages) {
	for r.More() {
		from := r.Int()
		os = append(os, outage{from, from + r.Int()})
	}
	return os
}

// until forgets what lies after millis, which only a wrong clock can have put there.
func (os outages) until(millis int64) outages {
	for len(os) > 0 && os[len(os)-1].toMillis > millis {
		last := os[len(os)-1]
		if os = os[:len(os)-1]; last.fromMillis < millis {
			return append(slices.Clone(os), outage{last.fromMillis, millis})
		}
	}
	return os
}

func (os outages) with(o outage) outages {
	if len(os) > 0 {
		o.fromMillis = max(o.fromMillis, os[len(os)-1].toMillis)
	}
	if o.fromMillis >= o.toMillis {
		return os
	}
	if os = append(slices.Clone(os), o); len(os) > maxOutages {
		os[1].fromMillis = os[0].fromMillis
		os = os[1:]
	}
	return os
}

func (os outages) deadline(sinceMillis, forMillis int64) int64 {
	deadline := sinceMillis + forMillis
	for _, o := range os {
		if o.toMillis > sinceMillis && o.fromMillis <= deadline {
			deadline += o.toMillis - max(o.fromMillis, sinceMillis)
		}
	}
	return deadline
}
