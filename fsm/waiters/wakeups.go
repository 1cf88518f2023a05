package waiters

import (
	"math"
	"sync"

	"quorill/fsm/command"
)

// Wakeups says when time alone may give a key's waiters something to take, as when a delivery
// times out. It is safe for any goroutine, and must be Reset before use.
//
// It is no part of the replicated state. It only prompts the leader to put a wake-up in the log,
// and a new leader has every waiter parked again.
type Wakeups struct {
	mu        sync.Mutex
	dueMillis map[command.Key]int64
}

// Reset forgets all wake-ups.
func (ws *Wakeups) Reset() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.dueMillis = map[command.Key]int64{}
}

// set asks for a wake-up of each key by dueMillis, unless that is zero.
func (ws *Wakeups) set(dueMillis int64, keys ...command.Key) {
	if dueMillis == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, key := range keys {
		if old, isSet := ws.dueMillis[key]; !isSet || dueMillis < old {
			ws.dueMillis[key] = dueMillis
		}
	}
}

func (ws *Wakeups) unset(key command.Key) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.dueMillis, key)
}

// maxDueKeys keeps the log entry with the wake-ups small. Any other keys come in the next.
const maxDueKeys = 64

// Due returns keys whose time has come, in no fixed order.
func (ws *Wakeups) Due(nowMillis int64) (keys []command.Key) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for key, dueMillis := range ws.dueMillis {
		if dueMillis <= nowMillis && len(keys) < maxDueKeys {
			keys = append(keys, key)
		}
	}
	return keys
}

// FirstMillis returns the time of the earliest wake-up, or math.MaxInt64 if there is none.
func (ws *Wakeups) FirstMillis() int64 {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	first := int64(math.MaxInt64)
	for _, dueMillis := range ws.dueMillis {
		first = min(first, dueMillis)
	}
	return first
}
