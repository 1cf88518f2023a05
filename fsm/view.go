package fsm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// ErrClosed is returned for a view of a closed machine.
var ErrClosed = errors.New("the state machine is closed")

// A View is the state between two log entries. It is unaffected by later ones,
// and does not hold them up.
type View struct {
	*store.View
	table *command.Table
	types keyspace.Types
}

// View returns the present state. The caller must close it.
func (m *Machine) View() (View, error) {
	db, err := m.Files()
	if err != nil {
		return View{}, err
	}
	defer db.Close()
	return View{db.View(), m.table, m.types}, nil
}

// Run runs read commands in order until one has to wait, and returns how many
// ran. It stops early if out fails. It sees expired keys, so ask Overdue first. An
// error is a store.Fault.
func (v View) Run(c Commands, nowMicros int64, out *resp.Writer) (ran int, wait *command.Wait, err error) {
	defer store.Catch(&err)
	tx := v.Read()
	for commands := wire.NewReader(c.Encoded); commands.More() && !out.Failed(); ran++ {
		call := &command.Call{Args: commands.List(nil), DB: c.DB, Tx: tx, NowMicros: nowMicros, Out: out, Behaviour: BehaviourVersion}
		store.Check(commands.Err())
		spec, refusal := resolve(v.table, call.Args)
		if refusal == nil {
			refusal = spec.Run(call)
		}
		if refusal != nil {
			out.Error(refusal.Error())
		} else if call.Wait != nil {
			return ran, call.Wait, nil
		}
	}
	return ran, nil, nil
}

// Horizons returns those of the named keys that hold something to take, for Request.Seen.
// An error is a store.Fault.
func (v View) Horizons(db int, names [][]byte) (horizons []command.Horizon, err error) {
	defer store.Catch(&err)
	tx := v.Read()
	for _, name := range names {
		value := keyspace.Open(tx, db).Lookup(name)
		if horizon := v.types[value.Type].Horizon; horizon != nil {
			horizons = append(horizons, horizon(tx, value))
		}
	}
	return horizons, nil
}

// Digest reads every database and returns a hash of it all. It is the same on
// all replicas at one log index. An error is ctx's or a store.Fault.
func (v View) Digest(ctx context.Context) (digest string, err error) {
	defer store.Catch(&err)
	hash := sha256.New()
	var lengths []byte
	for key, value := range v.Read().Scan(keyspace.Root(), keyspace.Root().End()) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		lengths = wire.AppendUint(wire.AppendBytes(lengths[:0], key), uint64(len(value)))
		hash.Write(lengths)
		hash.Write(value)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Progress returns how far the view had come. An error is a store.Fault.
func (v View) Progress() (p Progress, err error) {
	defer store.Catch(&err)
	return readProgress(v.Read())
}

// KeyCounts returns the counts of each database. An error is a store.Fault.
func (v View) KeyCounts() (counts [command.Databases]keyspace.Counts, err error) {
	defer store.Catch(&err)
	for db := range counts {
		counts[db] = keyspace.Open(v.Read(), db).Counts()
	}
	return counts, nil
}
