package fsm

import (
	"fmt"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/resp"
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

// An Origin is one run of a node's process, as a source of requests.
type Origin uint64

// An Entry is what one Raft log entry carries: the state machine's only input.
type Entry struct {
	Behaviour  uint64
	TimeMicros int64
	DiskShort  bool
	// ReleaseAll is set by a new leader, which cannot know whose waiters are alive, and by
	// one that was frozen. It ends an outage.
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

// A Batch is what an origin proposes at once. It is applied only if its Sequence
// is the origin's next, starting from 1, so it can safely be sent again.
type Batch struct {
	Origin   Origin
	Sequence uint64
	Requests []Request
}

// RequestKind says what a Request asks. The numbers are stored.
type RequestKind uint8

// The kinds of request.
const (
	// Run runs Commands in order, until one has to wait.
	Run RequestKind = iota
	// Release ends the wait of the request with the same ID, if it still waits.
	Release
	// Mark changes nothing. It names a place in the log, by its ID.
	Mark
	// PriorityRetry is Run for a request that has yielded. Its first command does not yield
	// again, so an origin may have only one in flight.
	PriorityRetry
	// Accept says that the client of the request with the same ID was still there after Offer.
	Accept
	// TimeOut is Release, unless there may be something to take.
	TimeOut
)

// hasOfferFields is added to the stored kind of a request whose Offer and Seen follow it.
const hasOfferFields = 0x40

// A Request is a part of one connection's pipeline.
type Request struct {
	Kind RequestKind
	// ID is unique within the origin.
	ID uint64
	// Seniority is the place in line of a command that waited before, or zero.
	Seniority uint64
	// Offer is from the Offered outcome that this accepts, or from a Held or Contested one.
	Offer uint64
	// Seen is for a last command that may block. Its client was there after these were read,
	// so it needs no offer to take what they cover.
	Seen []command.Horizon
	Commands
}

func (r Request) appendTo(b []byte) []byte {
	kind := uint64(r.Kind)
	if r.Offer != 0 || len(r.Seen) > 0 {
		kind |= hasOfferFields
	}
	b = wire.AppendUint(b, kind)
	b = wire.AppendUint(b, r.ID)
	b = wire.AppendUint(b, r.Seniority)
	b = r.AppendTo(b)
	if kind&hasOfferFields == 0 {
		return b
	}
	b = wire.AppendUint(b, r.Offer)
	b = wire.AppendUint(b, uint64(len(r.Seen)))
	for _, h := range r.Seen {
		b = wire.AppendBytes(b, h.Value)
		b = wire.AppendInt(b, h.Added)
	}
	return b
}

func readRequest(from *wire.Reader) Request {
	kind := from.Uint()
	r := Request{Kind: RequestKind(kind &^ hasOfferFields), ID: from.Uint(), Seniority: from.Uint(), Commands: ReadCommands(from)}
	if kind&hasOfferFields == 0 {
		return r
	}
	r.Offer = from.Uint()
	for range from.Count() {
		r.Seen = append(r.Seen, command.Horizon{Value: string(from.Bytes()), Added: from.Int()})
	}
	return r
}

// Commands is a run of commands from one connection.
type Commands struct {
	DB       int
	Protocol resp.Protocol
	// Encoded holds each command's arguments, by wire.AppendList.
	Encoded []byte
}

// Add appends a command.
func (c *Commands) Add(args [][]byte) { c.Encoded = wire.AppendList(c.Encoded, args) }

// Split returns the first n commands, and the others.
func (c Commands) Split(n int) (head, tail Commands) {
	r := wire.NewReader(c.Encoded)
	var args [][]byte
	for range n {
		args = r.List(args)
	}
	head, tail = c, c
	head.Encoded, tail.Encoded = c.Encoded[:len(c.Encoded)-len(r.Rest())], r.Rest()
	return head, tail
}

// AppendTo encodes c.
func (c Commands) AppendTo(b []byte) []byte {
	return wire.AppendBytes(wire.AppendUint(wire.AppendUint(b, uint64(c.DB)), uint64(c.Protocol)), c.Encoded)
}

// ReadCommands decodes what Commands.AppendTo wrote.
func ReadCommands(r *wire.Reader) Commands {
	return Commands{int(r.Uint()), resp.Protocol(r.Uint()), r.Bytes()}
}

// Encode returns b as an element of Entry.Batches.
func (b Batch) Encode() []byte {
	const overheadBytes = 32
	size := overheadBytes
	for _, r := range b.Requests {
		size += overheadBytes + len(r.Encoded)
	}
	out := wire.AppendUint(wire.AppendUint(make([]byte, 0, size), uint64(b.Origin)), b.Sequence)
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

// CountRequests returns the number of requests in an encoded Batch, and whether one insists.
func CountRequests(batch []byte) (count int, insists bool) {
	b, _ := decodeBatch(batch) // Apply reports a bad one
	return len(b.Requests), slices.ContainsFunc(b.Requests, func(r Request) bool { return r.Kind == PriorityRetry })
}

// IsFirstBatch reports whether an encoded Batch is its origin's first.
func IsFirstBatch(batch []byte) bool {
	r := wire.NewReader(batch)
	r.Uint() // the origin
	return r.Uint() == 1
}

// Encode returns e as the data of a log entry.
func (e Entry) Encode() []byte {
	b := wire.AppendUint(make([]byte, 0, 64+wire.ListBytes(e.Batches)), logFormat)
	b = wire.AppendInt(wire.AppendUint(b, e.Behaviour), e.TimeMicros)
	b = wire.AppendBool(wire.AppendBool(b, e.DiskShort), e.ReleaseAll)
	b = appendOrigins(b, e.Gone)
	b = wire.AppendList(b, e.Batches)
	if len(e.Ended) == 0 && e.AppliedIndex == 0 {
		return b
	}
	b = appendOrigins(b, e.Ended)
	b = wire.AppendUint(b, e.AppliedIndex)
	return appendStepIDs(b, e.Skipped)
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

func decodeEntry(data []byte) (Entry, error) {
	r := wire.NewReader(data)
	if format := r.Uint(); format != logFormat {
		return Entry{}, fmt.Errorf("it has log format %d, and this build reads format %d: upgrade this node", format, logFormat)
	}
	e := Entry{Behaviour: r.Uint(), TimeMicros: r.Int(), DiskShort: r.Bool(), ReleaseAll: r.Bool()}
	if err := checkBehaviour(e.Behaviour); err != nil {
		return e, err
	}
	e.Gone = readOrigins(r)
	e.Batches = r.List(nil)
	if r.More() {
		e.Ended, e.AppliedIndex, e.Skipped = readOrigins(r), r.Uint(), readStepIDs(r)
	}
	return e, r.Err()
}

func checkBehaviour(version uint64) error {
	if version > BehaviourVersion {
		return fmt.Errorf("it needs behaviour version %d, and this build knows up to %d: upgrade this node", version, BehaviourVersion)
	}
	return nil
}
