package fsm

import (
	"math"
	"slices"
	"sync"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// alarms say when time alone may feed a key's waiters. They are no part of the
// state: they only prompt the leader to put a wake-up in the log, and a new leader
// has every waiter parked again.
type alarms struct {
	mu        sync.Mutex
	dueMillis map[command.Key]int64
}

func (as *alarms) clear() {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.dueMillis = map[command.Key]int64{}
}

func (as *alarms) set(dueMillis int64, keys ...command.Key) {
	if dueMillis == 0 {
		return
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, key := range keys {
		if old, isSet := as.dueMillis[key]; !isSet || dueMillis < old {
			as.dueMillis[key] = dueMillis
		}
	}
}

func (as *alarms) unset(key command.Key) {
	as.mu.Lock()
	defer as.mu.Unlock()
	delete(as.dueMillis, key)
}

// maxWakes keeps a wake-up small. The other keys have theirs next.
const maxWakes = 64

func (as *alarms) due(nowMillis int64) (keys []command.Key) {
	as.mu.Lock()
	defer as.mu.Unlock()
	for key, dueMillis := range as.dueMillis {
		if dueMillis <= nowMillis && len(keys) < maxWakes {
			keys = append(keys, key)
		}
	}
	return keys
}

// Due returns the writes that the time calls for: expiries, the wake-ups of blocked
// reads, and the end of offers that got no answer. Each does about so much work, in the
// meter's units. An error is ErrClosed or a store.Fault.
func (m *Machine) Due(nowMicros, work int64) (writes []Commands, err error) {
	view, err := m.View()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	defer store.Catch(&err)
	keys, offers := m.alarms.due(nowMicros/1000), m.offerSummary.Load()
	for db := range command.Databases {
		c := Commands{DB: db, Protocol: resp.RESP2}
		if keyspace.Open(view.Read(), db).Due(nowMicros / 1000) {
			c.Add(internal(sweepName, wire.AppendInt(nil, work)))
		}
		for _, key := range keys {
			if key.DB == db {
				c.Add(internal(wakeName, []byte(key.Name)))
			}
		}
		if db == 0 && offers != nil && offers.dueMillis <= nowMicros/1000 {
			c.Add(internal(lapseName))
		}
		if c.Encoded != nil {
			writes = append(writes, c)
		}
	}
	return writes, nil
}

// DueMillis returns a time before which nothing needs doing, unless the state changes. It
// is quick, but may be too early, unless exact. An error is ErrClosed or a store.Fault.
func (m *Machine) DueMillis(exact bool) (millis int64, err error) {
	view, err := m.View()
	if err != nil {
		return 0, err
	}
	defer view.Close()
	defer store.Catch(&err)
	millis = math.MaxInt64
	for db := range command.Databases {
		if db := keyspace.Open(view.Read(), db); exact {
			millis = min(millis, db.FirstTimerMillis())
		} else {
			millis = min(millis, db.DueMillis())
		}
	}
	if offers := m.offerSummary.Load(); offers != nil {
		millis = min(millis, offers.dueMillis)
	}
	m.alarms.mu.Lock()
	defer m.alarms.mu.Unlock()
	for _, dueMillis := range m.alarms.dueMillis {
		millis = min(millis, dueMillis)
	}
	return millis, nil
}

// Overdue returns the writes that must come before reads, if those would meet an
// expired key. A key is gone only once the log says so, or a clock that stepped back
// could bring it back. An error is a store.Fault.
func (v View) Overdue(reads Commands, nowMicros int64) (writes Commands, err error) {
	defer store.Catch(&err)
	db, nowMillis := keyspace.Open(v.Read(), reads.DB), nowMicros/1000
	if len(reads.Encoded) == 0 || !db.Due(nowMillis) {
		return writes, nil
	}
	writes.DB, writes.Protocol = reads.DB, reads.Protocol
	var expired [][]byte
	sweeps := false
	for r := wire.NewReader(reads.Encoded); r.More(); {
		args := r.List(nil)
		store.Check(r.Err())
		if spec, refusal := v.table.Resolve(args); refusal == nil {
			sweeps = sweeps || spec.Is(command.AnyKey)
			expired = append(expired, slices.DeleteFunc(slices.Clone(spec.KeysOf(args)), func(name []byte) bool {
				return !db.Lookup(name).Expired(nowMillis)
			})...)
		}
	}
	if len(expired) > 0 {
		writes.Add(internal(wakeName, expired...)) // any command that names them would do
	}
	if sweeps {
		writes.Add(internal(sweepName))
	}
	return writes, nil
}

func needsSweep(spec *command.Spec, c *command.Call) bool {
	return spec.MeetsExpired != nil && keyspace.Of(c).Due(c.NowMillis()) && spec.MeetsExpired(c)
}

// StillOverdue is Overdue for reads whose writes have been applied. It returns another sweep
// if one would even so list an expired key.
func (v View) StillOverdue(reads Commands, nowMicros int64) (writes Commands, err error) {
	defer store.Catch(&err)
	for r := wire.NewReader(reads.Encoded); r.More(); {
		c := &command.Call{Args: r.List(nil), DB: reads.DB, Tx: v.Read(), NowMicros: nowMicros}
		store.Check(r.Err())
		if spec, refusal := v.table.Resolve(c.Args); refusal == nil && needsSweep(spec, c) {
			writes.DB, writes.Protocol = reads.DB, reads.Protocol
			writes.Add(internal(sweepName))
			break
		}
	}
	return writes, nil
}
