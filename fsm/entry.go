package fsm

import (
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/wire"
	"quorill/internal/failpoint"
)

const (
	// logFormat numbers the encoding of a log entry.
	logFormat = 1

	// BehaviourVersion is the newest set of rules that this build can apply. Any
	// change to a write's reply or to what it stores needs a new one.
	BehaviourVersion = command.SafeDelivery + failpoint.ExtraVersion
)

// An Entry is what one Raft log entry carries: the state machine's only input.
type Entry struct {
	// Behaviour is a behaviour version that every member supports.
	Behaviour uint64
	// TimeMicros is the cluster's Unix time, by the leader. It can step back.
	TimeMicros int64
	// DiskShort says that some voter's disk is nearly full, so commands that add data are refused.
	DiskShort bool
	// ReleaseAll ends the waits of all blocked commands, and marks the end of an outage. It is set
	// by a leader that is new or was frozen, and so cannot know which origins are alive.
	ReleaseAll bool
	// Gone lists origins whose waiters must take nothing more.
	Gone []Origin
	// Ended lists origins that can never send another batch.
	Ended []Origin
	// Skipped has the steps that the leader had skipped up to AppliedIndex. These and Ended
	// may be set only once the behaviour version is command.SafeDelivery.
	Skipped      []StepID
	AppliedIndex uint64
	// Batches holds encoded Batches.
	Batches [][]byte
}

func (e *Entry) timeMillis() int64 { return e.TimeMicros / 1000 }

// Encode returns e as the data of a log entry. Numbers are varints, and lists follow their lengths.
//
//	logFormat | Behaviour | TimeMicros | DiskShort | ReleaseAll | Gone | Batches [| Ended | AppliedIndex | Skipped]
//
// The last three fields came after the first release, and are left out unless they are used.
func (e Entry) Encode() []byte {
	const headerBytes = 64
	b := make([]byte, 0, headerBytes+wire.ListBytes(e.Batches))
	b = wire.AppendUint(b, logFormat)
	b = wire.AppendUint(b, e.Behaviour)
	b = wire.AppendInt(b, e.TimeMicros)
	b = wire.AppendBool(b, e.DiskShort)
	b = wire.AppendBool(b, e.ReleaseAll)
	b = appendOrigins(b, e.Gone)
	b = wire.AppendList(b, e.Batches)
	if len(e.Ended) == 0 && e.AppliedIndex == 0 {
		return b
	}
	b = appendOrigins(b, e.Ended)
	b = wire.AppendUint(b, e.AppliedIndex)
	return appendStepIDs(b, e.Skipped)
}

func decodeEntry(data []byte) (Entry, error) {
	r := wire.NewReader(data)
	if format := r.Uint(); format != logFormat {
		return Entry{}, fmt.Errorf(
			"it has log format %d, and this build reads format %d: upgrade this node", format, logFormat)
	}
	e := Entry{Behaviour: r.Uint(), TimeMicros: r.Int(), DiskShort: r.Bool(), ReleaseAll: r.Bool()}
	if err := checkBehaviour(e.Behaviour); err != nil {
		return e, err
	}
	e.Gone = readOrigins(r)
	e.Batches = r.List(nil)
	if r.More() {
		e.Ended = readOrigins(r)
		e.AppliedIndex = r.Uint()
		e.Skipped = readStepIDs(r)
	}
	return e, r.Err()
}

func checkBehaviour(version uint64) error {
	if version > BehaviourVersion {
		return fmt.Errorf(
			"it needs behaviour version %d, and this build knows up to %d: upgrade this node", version, BehaviourVersion)
	}
	return nil
}

func appendOrigins(b []byte, origins []Origin) []byte {
	b = wire.AppendUint(b, uint64(len(origins)))
	for _, origin := range origins {
		b = wire.AppendUint(b, uint64(origin))
	}
	return b
}

func readOrigins(r *wire.Reader) (origins []Origin) {
	for range r.Count() {
		origins = append(origins, Origin(r.Uint()))
	}
	return origins
}

// A Batch is what an origin proposes at once. It is applied only if its Sequence
// is the origin's next, starting from 1, so it can safely be sent again.
type Batch struct {
	Origin   Origin
	Sequence uint64
	Requests []Request
}

// Encode returns b as an element of Entry.Batches.
//
//	Origin | Sequence | request ...
func (b Batch) Encode() []byte {
	const overheadBytes = 32
	sizeBytes := overheadBytes
	for _, r := range b.Requests {
		sizeBytes += overheadBytes + len(r.Encoded)
	}
	out := make([]byte, 0, sizeBytes)
	out = wire.AppendUint(out, uint64(b.Origin))
	out = wire.AppendUint(out, b.Sequence)
	for _, r := range b.Requests {
		out = r.appendTo(out)
	}
	return out
}

func decodeBatch(data []byte) (Batch, error) {
	r := wire.NewReader(data)
	b := Batch{Origin: Origin(r.Uint()), Sequence: r.Uint()}
	for r.More() {
		b.Requests = append(b.Requests, readRequest(r))
	}
	return b, r.Err()
}

// CountRequests returns the number of requests in an encoded Batch, and whether one is a PriorityRetry.
func CountRequests(batch []byte) (count int, hasPriorityRetry bool) {
	r := wire.NewReader(batch) // Apply reports a bad one
	r.Uint()                   // the origin
	r.Uint()                   // the sequence
	for ; r.More(); count++ {
		isPriorityRetry := readRequest(r).Kind == PriorityRetry
		hasPriorityRetry = hasPriorityRetry || isPriorityRetry
	}
	return count, hasPriorityRetry
}

// IsFirstBatch reports whether an encoded Batch is its origin's first.
func IsFirstBatch(batch []byte) bool {
	r := wire.NewReader(batch)
	r.Uint() // the origin
	return r.Uint() == 1
}
