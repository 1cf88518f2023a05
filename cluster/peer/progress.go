package peer

import (
	"sync/atomic"
	"time"
)

// Progress records when a slow transfer last advanced, so that those who wait behind it can
// tell a slow link from a dead one. It is safe for concurrent use.
type Progress struct {
	last atomic.Pointer[time.Time]
}

// Note records that the transfer has just advanced.
func (p *Progress) Note() { p.last.Store(new(time.Now())) }

// Last returns the time of the latest Note, or the zero time.
func (p *Progress) Last() time.Time {
	if last := p.last.Load(); last != nil {
		return *last
	}
	return time.Time{}
}

// Within reports whether the latest Note was less than d ago.
func (p *Progress) Within(d time.Duration) bool { return time.Since(p.Last()) < d }
