package fsm

import (
	"math"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// Time enters the state only through the log. The leader asks Due what the time calls for, and
// proposes the answer as ordinary writes. Three things can be due:
//
//   - A timer in the state, such as a key's expiry or a stream's delay (package keyspace): q.sweep.
//   - A waiter that may now find something to take (waiters.Wakeups): q.wake.
//   - An offer that has had no answer (waiters.Summary): q.lapse.

// DelayLapses makes Due wait so much longer for the answer to an offer. It changes only when a lapse is
// proposed, so replicas need not agree on it. Call it before the machine is in use.
func (m *Machine) DelayLapses(millis int64) { m.lapseDelayMillis = millis }

// Due returns the writes that the time calls for. Each sweep does about sweepWork, in the meter's
// units. An error is ErrClosed or a store.Fault.
func (m *Machine) Due(nowMicros, sweepWork int64) (writes []Commands, err error) {
	view, err := m.View()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	defer store.Catch(&err)
	nowMillis := nowMicros / 1000
	keysToWake := m.wakeups.Due(nowMillis)
	offers := m.offers.Load()
	for db := range command.Databases {
		c := Commands{DB: db, Protocol: resp.RESP2}
		if keyspace.Open(view.Read(), db).Due(nowMillis) {
			c.Add(internal(sweepName, wire.AppendInt(nil, sweepWork)))
		}
		for _, key := range keysToWake {
			if key.DB == db {
				c.Add(internal(wakeName, []byte(key.Name)))
			}
		}
		// One q.lapse serves the offers of all databases.
		if db == 0 && offers != nil && offers.DueMillis+m.lapseDelayMillis <= nowMillis {
			c.Add(internal(lapseName))
		}
		if c.Encoded != nil {
			writes = append(writes, c)
		}
	}
	return writes, nil
}

// DueMillis returns a time before which nothing needs doing, unless the state changes. Unless exact,
// it is quick but may be too early. An error is ErrClosed or a store.Fault.
func (m *Machine) DueMillis(exact bool) (millis int64, err error) {
	view, err := m.View()
	if err != nil {
		return 0, err
	}
	defer view.Close()
	defer store.Catch(&err)
	millis = math.MaxInt64
	for number := range command.Databases {
		db := keyspace.Open(view.Read(), number)
		if exact {
			millis = min(millis, db.FirstTimerMillis())
		} else {
			millis = min(millis, db.DueMillis())
		}
	}
	if offers := m.offers.Load(); offers != nil {
		millis = min(millis, offers.DueMillis+m.lapseDelayMillis)
	}
	return min(millis, m.wakeups.FirstMillis()), nil
}

func sweepHandler(types keyspace.Types) command.Handler {
	return func(c *command.Call) error {
		work := int64(keyspace.DefaultSweepWork)
		if len(c.Args) > 1 {
			work = wire.NewReader(c.Args[1]).Int()
		}
		types.Sweep(c, work)
		return nil
	}
}

// runWake only signals its keys. The executor has deleted the expired ones, as for any command.
func runWake(c *command.Call) error {
	for _, name := range c.Args[1:] {
		c.Signal(name)
	}
	return nil
}

func runLapse(c *command.Call) error {
	c.LapsesOffers = true
	return nil
}
