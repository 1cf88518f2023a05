package leader

import (
	"sync"
	"time"
)

// oversleep is how late a goroutine must wake for its process to have been frozen.
const oversleep = 250 * time.Millisecond

// A vigil notices that the process was frozen. The others may have been too, and then no
// election would mark the outage. It goes by the wall clock, which counts a machine's sleep.
type vigil struct {
	mu      sync.Mutex
	awakeBy time.Time
	frozen  bool
}

func (v *vigil) check() {
	if !v.awakeBy.IsZero() && time.Now().After(v.awakeBy) {
		v.awakeBy, v.frozen = time.Time{}, true
	}
}

// thawed reports whether the process has been frozen since it last said so.
func (v *vigil) thawed() (frozen bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.check()
	frozen, v.frozen = v.frozen, false
	return frozen
}

// AwakeWithin promises that it will be called again within d. It reports whether the next
// log entry will end an outage.
func (r *Reign) AwakeWithin(d time.Duration) (thawed bool) {
	v := &r.vigil
	v.mu.Lock()
	defer v.mu.Unlock()
	v.check()
	v.awakeBy = time.Now().Round(0).Add(d + oversleep)
	return v.frozen
}
