package fsm

import (
	"fmt"
	"hash/crc32"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// A bug that panics in one step would stop every replica at every start. It is not passed
// over by itself, because it may have hit only some replicas, which would then differ from
// the rest. The operator names the step on every node. Each records that it has skipped it,
// and compares its record with the leader's.

const errSkipped command.Error = "ERR this command was skipped by the operator, as it crashed the server"

// A StepID names one step of one log entry.
type StepID struct {
	Index  uint64
	Number int
	// Checksum is the entry's. A cluster that was restored has other entries at the same index.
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
		ids = append(ids, StepID{r.Uint(), int(r.Uint()), uint32(r.Uint())})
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
	return fmt.Sprintf("the leader has skipped the commands %v, and this node %v, so their data differs", m.Leaders, m.Own)
}

// A Skip is a step that was left out.
type Skip struct {
	Step StepID
	What string
}

// skippedKey lies under keyspace.Root, so that the digest covers it.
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

func (a *application) stepID() StepID {
	return StepID{a.next.Index, a.present.number, crc32.ChecksumIEEE(a.data)}
}

// skips reports whether the operator has named the present step, and records it if so.
func (a *application) skips() bool {
	isPresent := func(id StepID) bool { return id.Index == a.next.Index && id == a.stepID() }
	if !slices.ContainsFunc(a.ToSkip, isPresent) {
		return false
	}
	a.next.Skipped = append(slices.Clone(a.next.Skipped), a.stepID())
	a.tx.Set(skippedKey(), appendStepIDs(nil, a.next.Skipped))
	a.Skips = append(a.Skips, Skip{a.stepID(), a.present.describe()})
	return true
}

// checkSkips compares the steps that the leader had skipped, when it wrote the log entry,
// with those that this replica had at that point.
func (a *application) checkSkips() error {
	if len(a.entry.Skipped) == 0 && len(a.next.Skipped) == 0 {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(a.next.Skipped), func(id StepID) bool { return id.Index > a.entry.AppliedIndex })
	if !slices.Equal(own, a.entry.Skipped) {
		return &SkipMismatch{a.entry.Skipped, own}
	}
	return nil
}
