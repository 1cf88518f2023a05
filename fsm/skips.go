package fsm

import (
	"fmt"
	"hash/crc32"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A bug that panics in one step would stop every replica at every start. The step is not skipped
// automatically, because the bug may have hit only some replicas, which would then differ from the
// rest. Instead the operator names the step on every node. Each replica records the steps that it has
// skipped, and compares its record with the leader's.

const errSkipped command.Error = "ERR this command was skipped by the operator, as it crashed the server"

// A StepID names one step of one log entry.
type StepID struct {
	Index  uint64
	Number int
	// Checksum is that of the log entry. A cluster that was restored has another at the same index.
	Checksum uint32
}

const stepIDFormat = "%d:%d:%08x"

func (id StepID) String() string { return fmt.Sprintf(stepIDFormat, id.Index, id.Number, id.Checksum) }

// ParseStepID reads what String wrote.
func ParseStepID(text string) (id StepID, err error) {
	_, err = fmt.Sscanf(text, stepIDFormat, &id.Index, &id.Number, &id.Checksum)
	if err != nil || id.String() != text {
		return id, fmt.Errorf("%q is not of the form ENTRY:STEP:CHECKSUM, as a node prints it when it stops", text)
	}
	return id, nil
}

// appendStepIDs encodes a list as varints.
//
//	count | (Index | Number | Checksum) ...
func appendStepIDs(b []byte, ids []StepID) []byte {
	b = wire.AppendUint(b, uint64(len(ids)))
	for _, id := range ids {
		b = wire.AppendUint(b, id.Index)
		b = wire.AppendUint(b, uint64(id.Number))
		b = wire.AppendUint(b, uint64(id.Checksum))
	}
	return b
}

func readStepIDs(r *wire.Reader) (ids []StepID) {
	for range r.Count() {
		ids = append(ids, StepID{Index: r.Uint(), Number: int(r.Uint()), Checksum: uint32(r.Uint())})
	}
	return ids
}

// A Crash is the error of a step that panicked.
type Crash struct {
	Step StepID
	// What names the command, and Cause is the panic's value.
	What, Cause string
	Stack       []byte
}

func (c *Crash) Error() string { return fmt.Sprintf("%s crashed: %s\n%s", c.What, c.Cause, c.Stack) }

// A SkipMismatch is the error of a replica that has not skipped the same steps as the leader.
type SkipMismatch struct{ Leaders, Own []StepID }

func (m *SkipMismatch) Error() string {
	return fmt.Sprintf(
		"the leader has skipped the commands %v, and this node %v, so their data differs", m.Leaders, m.Own)
}

// A Skip is a step that was left out.
type Skip struct {
	Step StepID
	What string
}

// skippedKey is that of the list of all skipped steps. It lies under keyspace.Root, so that the
// digest covers it.
func skippedKey() store.Key { return store.Key{'d', 0xfe} }

func readSkipped(tx *store.Tx) []StepID {
	record := tx.Get(skippedKey())
	if record == nil {
		return nil
	}
	r := wire.NewReader(record)
	ids := readStepIDs(r)
	store.Check(r.Err())
	return ids
}

// A skipper finds the steps of one log entry that the operator has named, and records them.
type skipper struct {
	toSkip []StepID
	// index and data are those of the log entry.
	index uint64
	data  []byte
	tx    *store.Tx

	// all has every step that was ever skipped, for Progress. It is never changed in place.
	all []StepID
	// inEntry has those of this log entry, for Applied.
	inEntry []Skip
}

// idOf reads the whole log entry, so it is not for every step.
func (sk *skipper) idOf(s step) StepID {
	return StepID{Index: sk.index, Number: s.number, Checksum: crc32.ChecksumIEEE(sk.data)}
}

func (sk *skipper) isNamed(s step) bool {
	for _, id := range sk.toSkip {
		if id.Index == sk.index && id == sk.idOf(s) {
			return true
		}
	}
	return false
}

func (sk *skipper) record(s step) {
	id := sk.idOf(s)
	sk.all = append(slices.Clone(sk.all), id)
	sk.tx.Set(skippedKey(), appendStepIDs(nil, sk.all))
	sk.inEntry = append(sk.inEntry, Skip{Step: id, What: s.describe()})
}

// checkSkips compares the steps that the leader had skipped, when it wrote a log entry, with those
// that this replica had skipped at that point.
func checkSkips(e *Entry, skipped []StepID) error {
	if len(e.Skipped) == 0 && len(skipped) == 0 {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(skipped), func(id StepID) bool { return id.Index > e.AppliedIndex })
	if !slices.Equal(own, e.Skipped) {
		return &SkipMismatch{Leaders: e.Skipped, Own: own}
	}
	return nil
}
