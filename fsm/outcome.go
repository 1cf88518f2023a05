package fsm

import "quorill/fsm/command"

// OutcomeKind says what became of a request.
type OutcomeKind uint8

// A request is Done, EntryFull or Held. Or it is Parked, then perhaps Offered something or
// Contested, and at last Served, TimedOut or Released.
const (
	// Done means that the first Ran commands ran. Any others yielded, since the log entry had no
	// room for them, and are to be sent again.
	Done OutcomeKind = iota
	// Parked means that the first Ran commands ran, the next waits, and the rest were dropped.
	Parked
	// Served carries the reply of the command that waited.
	Served
	// Released means that the command stopped waiting, and took nothing.
	Released
	// EntryFull means that nothing ran, as other commands had left too little room in the log entry.
	EntryFull
	// Offered means that the command that waits can take something, if its client is still
	// there. The origin answers with Accept or Release.
	Offered
	// Held means that the first Ran commands ran, and the next must come after the offers up to
	// Offer. It is to be sent again with that number.
	Held
	// TimedOut answers a TimeOut: there was nothing to take.
	TimedOut
	// Contested answers a TimeOut that came while the command might yet take something. It
	// goes on waiting, and the TimeOut is to be sent again with Offer.
	Contested
)

// EndsWait reports whether this is the last outcome of a request that was Parked.
func (k OutcomeKind) EndsWait() bool { return k == Served || k == TimedOut || k == Released }

// HasReply reports whether an outcome of this kind sets Outcome.Reply.
func (k OutcomeKind) HasReply() bool {
	return k != Released && k != TimedOut && k != Offered && k != Contested
}

// HasOffer reports whether an outcome of this kind sets Outcome.Offer.
func (k OutcomeKind) HasOffer() bool { return k == Offered || k == Held || k == Contested }

// An Outcome says what a log entry did with one request. Its receiver must close Reply.
type Outcome struct {
	Kind OutcomeKind
	// Request is the request's ID.
	Request uint64
	// Index is that of the log entry that brought this outcome.
	Index uint64
	// Reply has the replies of the commands that ran, and Ran is their number.
	Reply *command.Reply
	Ran   int

	// These are set if Kind is Parked.
	Seniority     uint64
	TimeoutMillis int64

	// Offer is the number to send back as Request.Offer, if Kind.HasOffer.
	Offer uint64
}

// A Receipt is what one log entry did for one origin.
type Receipt struct {
	// Sequence is the origin's last applied batch, or zero if it had none here.
	Sequence uint64
	Outcomes []Outcome
}

// Applied is what one log entry did.
type Applied struct {
	Receipts map[Origin]*Receipt
	// Changed lists keys that may have gained something to read, and Emptied the databases that
	// lost all their keys. They are for reads that wait outside the log.
	Changed []command.Key
	Emptied []int
	// Published holds the messages for subscribers, in order.
	Published []command.Message
	// Marks holds the IDs of Mark requests.
	Marks []uint64
	// Skips holds the steps that were left out because of Machine.ToSkip.
	Skips []Skip
	// WrittenBytes and Work say what it would cost to apply the entry again. Work is in the
	// meter's units, and ClientWork is the part of it that clients' commands did.
	WrittenBytes     int
	Work, ClientWork int64
}
