package fsm

import (
	"fmt"

	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// stateFormat numbers the layout of the stored records.
const stateFormat = 1

// Progress says how far the state has come.
type Progress struct {
	// Index is that of the last log entry applied.
	Index uint64
	// Behaviour is the behaviour version in force. It never falls.
	Behaviour uint64
	// TimeMicros is the cluster's Unix time, as the log last gave it.
	TimeMicros int64
	// Waits is the wait counter, which numbers the commands that wait and the offers made to them.
	Waits uint64
	// Skipped has the steps that the operator had left out. It is never changed in place.
	Skipped []StepID

	outages outages
}

// advance brings the progress up to a log entry that is about to be applied.
func (p *Progress) advance(index uint64, e *Entry) {
	p.outages = p.outages.until(e.timeMillis())
	if e.ReleaseAll && rules(p.Behaviour).recordsOutages() {
		p.outages = p.outages.with(outage{fromMillis: p.TimeMicros / 1000, toMillis: e.timeMillis()})
	}
	p.Index = index
	p.Behaviour = max(p.Behaviour, e.Behaviour)
	// A leader chooses between clocks that disagree by the last time in the state. A new leader
	// stamps its first log entry before it knows that time, so that stamp must not replace it.
	if !e.ReleaseAll || p.TimeMicros == 0 {
		p.TimeMicros = e.TimeMicros
	}
}

func progressKey() store.Key { return store.Key{'p'} }

// encode returns the progress record, which is all varints. Skipped has a record of its own.
//
//	stateFormat | Index | Behaviour | TimeMicros | Waits | outage ...
func (p *Progress) encode() []byte {
	b := wire.AppendUint(nil, stateFormat)
	b = wire.AppendUint(b, p.Index)
	b = wire.AppendUint(b, p.Behaviour)
	b = wire.AppendInt(b, p.TimeMicros)
	b = wire.AppendUint(b, p.Waits)
	return p.outages.appendTo(b)
}

func readProgress(tx *store.Tx) (Progress, error) {
	record := tx.Get(progressKey())
	if record == nil {
		return Progress{}, nil
	}
	r := wire.NewReader(record)
	if format := r.Uint(); format != stateFormat {
		return Progress{}, fmt.Errorf(
			"it has state format %d, and this build reads format %d: upgrade this node", format, stateFormat)
	}
	p := Progress{Index: r.Uint(), Behaviour: r.Uint(), TimeMicros: r.Int(), Waits: r.Uint(), outages: readOutages(r)}
	store.Check(r.Err())
	p.Skipped = readSkipped(tx)
	return p, checkBehaviour(p.Behaviour)
}
