package fsm

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A read runs on a View, outside the log. Before View.Run, the caller waits while Machine.HoldsReads,
// and has the writes applied that View.Overdue and then View.StillOverdue ask for.

// Run runs read commands in order until one has to wait, and returns how many ran. It stops early if
// out fails. It would show expired keys, so ask Overdue first. An error is a store.Fault.
func (v View) Run(reads Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	defer store.Catch(&err)
	tx := v.Read()
	commands := wire.NewReader(reads.Encoded)
	c := new(command.Call) // one serves all the commands
	for commands.More() && !out.Failed() {
		args := commands.List(c.Args)
		store.Check(commands.Err())
		*c = command.Call{
			Args: args, DB: reads.DB, Tx: tx, NowMicros: nowMicros, Out: out, Behaviour: BehaviourVersion, Ordinal: ran,
		}
		if err := v.execute(c); err != nil {
			out.Error(err.Error())
		} else if c.Wait != nil {
			return ran, c.Wait, nil
		}
		ran++
	}
	return ran, nil, nil
}

// execute runs one read. An error is to be its reply.
func (v View) execute(c *command.Call) error {
	spec, err := resolve(v.table, c.Args)
	if err != nil {
		return err
	}
	return spec.Run(c)
}

// HoldsReads reports whether reads must wait, because they would show an item that is reserved for
// a blocked client. waitsAtArrival is the Progress.Waits from when they arrived: later offers do not hold them.
func (m *Machine) HoldsReads(reads Commands, waitsAtArrival uint64) bool {
	offers := m.offers.Load()
	if offers == nil {
		return false
	}
	isHeld := func(name []byte) bool {
		return offers.HoldsRead(command.Key{DB: reads.DB, Name: string(name)}, waitsAtArrival)
	}
	var args [][]byte
	for r := wire.NewReader(reads.Encoded); r.More(); {
		args = r.List(args)
		if r.Err() != nil {
			return false // running the reads reports it
		}
		spec, err := m.table.Resolve(args)
		if err == nil && spec.Is(command.AfterWaiters) && slices.ContainsFunc(spec.KeysOf(args), isHeld) {
			return true
		}
	}
	return false
}

// Overdue returns the writes that must come before reads, if those would meet an expired key. A key
// is gone only once the log says so, or a clock that stepped back could bring it back. An error is a
// store.Fault.
func (v View) Overdue(reads Commands, nowMicros int64) (writes Commands, err error) {
	defer store.Catch(&err)
	db := keyspace.Open(v.Read(), reads.DB)
	nowMillis := nowMicros / 1000
	if len(reads.Encoded) == 0 || !db.Due(nowMillis) {
		return Commands{}, nil
	}
	var expired [][]byte
	needsSweep := false
	for r := wire.NewReader(reads.Encoded); r.More(); {
		args := r.List(nil)
		store.Check(r.Err())
		spec, err := v.table.Resolve(args)
		if err != nil {
			continue // running the reads reports it
		}
		if spec.Is(command.AnyKey) {
			needsSweep = true
		}
		for _, name := range spec.KeysOf(args) {
			if db.Lookup(name).Expired(nowMillis) {
				expired = append(expired, name)
			}
		}
	}
	writes = Commands{DB: reads.DB, Protocol: reads.Protocol}
	if len(expired) > 0 {
		writes.Add(internal(wakeName, expired...)) // any command that names them would do
	}
	if needsSweep {
		writes.Add(internal(sweepName))
	}
	return writes, nil
}

// StillOverdue is Overdue for reads whose writes have been applied. One sweep does limited work, so
// it returns another if a read would still list an expired key.
func (v View) StillOverdue(reads Commands, nowMicros int64) (writes Commands, err error) {
	defer store.Catch(&err)
	for r := wire.NewReader(reads.Encoded); r.More(); {
		c := &command.Call{Args: r.List(nil), DB: reads.DB, Tx: v.Read(), NowMicros: nowMicros}
		store.Check(r.Err())
		spec, err := v.table.Resolve(c.Args)
		if err == nil && wouldListExpired(spec, c) {
			writes = Commands{DB: reads.DB, Protocol: reads.Protocol}
			writes.Add(internal(sweepName))
			break
		}
	}
	return writes, nil
}
