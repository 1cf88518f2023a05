package stream

import (
	"iter"

	"quorill/fsm/paged"
)

// A Layer builds on streams. It may attach a Policy to a stream and a GroupPolicy to a group. Each is
// stored at the end of its owner's record, and is told of what happens to the owner. A stream that
// has neither behaves as in Redis.
//
// Events are plain calls within the running command, so whatever they write is atomic with it.
type Layer interface {
	// DecodePolicy and DecodeGroupPolicy read what the policy's AppendTo wrote.
	DecodePolicy(s *Stream, record []byte) Policy
	DecodeGroupPolicy(g *Group, record []byte) GroupPolicy

	// CursorJumping reports that a group's cursor is about to be moved other than by reading, or that
	// the group is about to be destroyed. Either way its ReadRange will be forgotten.
	CursorJumping(g *Group)
	// DeliveryFinished reports that an entry has left a group's pending list for good.
	DeliveryFinished(g *Group, id paged.ID)
}

// A Policy has a say in what a stream accepts and keeps.
type Policy interface {
	// AppendTo appends the policy to the stream's record. It must add at least one byte.
	AppendTo(b []byte) []byte
	// MayHaveManyRecords reports whether the policy may have left many records, live or deleted,
	// under the stream's prefix.
	MayHaveManyRecords() bool

	// AdmitAppend is asked before XADD chooses an ID. It answers as command.Call.TryReserveWork does.
	AdmitAppend(size paged.Size) (bool, error)
	// MakeRoom prepares for a new entry, or says why it cannot be added. Either way it may have
	// removed entries, so the caller saves the stream.
	MakeRoom(size paged.Size) error
	// WouldEvict returns how many of the oldest entries MakeRoom would remove although groups may
	// need them. It changes nothing.
	WouldEvict(size paged.Size) int64

	// EntryAdded reports a new entry, which cannot be read yet. EntryStored follows, once it can.
	EntryAdded(id paged.ID)
	EntryStored(fields [][]byte)
	// EntriesRemoved reports that a command has deleted or trimmed entries.
	EntriesRemoved()
	// RemovalEnded follows that, except in XADD, once the command holds no group. It gives the IDs of
	// those entries that were deleted and not trimmed.
	RemovalEnded(deleted []paged.ID)
	// GroupsChanged reports that a group was created or destroyed, or had its cursor set.
	GroupsChanged()
	// GroupSaved reports that a group's record was written. progressed is set if the group has
	// stopped needing some entry since it was loaded or last saved.
	GroupSaved(g *Group, progressed bool)
}

// A GroupPolicy decides which of a group's entries are delivered when, and what happens if that fails.
type GroupPolicy interface {
	// AppendTo appends the policy to the group's record. It must add at least one byte.
	AppendTo(b []byte) []byte
	DeliveryRules
	Retries
	Backlog
	GroupEvents
}

// DeliveryRules answer questions that come up while entries are delivered, and change nothing.
// count is how often an entry has been delivered so far.
type DeliveryRules interface {
	// Exhausted reports whether an entry has used up its deliveries, and so is never retried.
	Exhausted(count int64) bool
	// Withholds reports whether even XCLAIM, XAUTOCLAIM and history reads must leave an entry out.
	Withholds(count int64) bool
	// RetriesAlone reports whether a retried entry must be the only one in its reply.
	RetriesAlone(count int64) bool
	// IsLastChance is RetriesAlone for an entry that a worker claims or reads from its history.
	IsLastChance(count int64) bool
	// TimesOut reports whether entries are taken back from a consumer that holds them too long.
	TimesOut() bool
	// KeepsDeleted reports whether a pending entry that is found to be deleted is nacked, and not dropped.
	KeepsDeleted() bool
	// TracksConsumers reports whether acks, nacks and the end of a blocked read mark a consumer as seen.
	TracksConsumers() bool
	// Allowance returns how much the group may deliver now.
	Allowance() Allowance
}

// An Allowance is how much a group may deliver. Each number is Never if it has no limit.
type Allowance struct {
	// Deliveries is for all kinds, and Unowned for those of entries that no consumer holds yet.
	Deliveries, Unowned int64
	// DueMillis is when time alone raises Deliveries from zero, or else Never.
	DueMillis int64
}

// Unlimited returns the Allowance of a group that nothing holds up.
func Unlimited() Allowance { return Allowance{Never, Never, Never} }

// permits reports whether an entry in this state may be delivered.
func (a Allowance) permits(d Delivery) bool {
	return a.Deliveries > 0 && (a.Unowned > 0 || !d.Nacked())
}

// A Backlog holds the entries that a group's cursor has passed, but that have not been delivered yet. A
// policy fills it in order to deliver entries out of their order in the stream. They count as lag.
type Backlog interface {
	// HeldCount returns the number of its entries, and OldestHeld the first of them, or else paged.MaxID.
	HeldCount() int64
	OldestHeld() paged.ID
	Holds(id paged.ID) bool
	// TrimmedCount returns how many of them a trim has since removed, if those are few. They leave in steps.
	TrimmedCount() int64
	// Arranges reports whether all entries go through the backlog. If not, it is only being emptied.
	Arranges() bool
	// Arrange moves the entries after the cursor into the backlog, as far as room goes.
	Arrange(room int64) (work int64)
	// HoldAgain adds an entry that is not pending, and may have been finished before.
	HoldAgain(id paged.ID)
	// ReadyCount returns how many entries may be delivered now. Ready yields those up to an ID, in the
	// order of their delivery. The backlog must not change meanwhile.
	ReadyCount() int64
	Ready(upTo paged.ID) iter.Seq[paged.ID]
}

// Retries hold a group's nacked entries until XREADGROUP > may deliver them again.
type Retries interface {
	// ReadyMillis returns when an entry that is nacked now may be retried, or zero for at once.
	ReadyMillis(count int64) int64
	// Enqueue takes a nacked entry. It returns the delivery to store, whose position may differ.
	Enqueue(d Delivery) Delivery
	// Dequeue undoes Enqueue. It allows for an entry that was never enqueued.
	Dequeue(d Delivery)
	// RetryCount returns the number of entries that will be retried, ready or not.
	RetryCount() int64
	// NextRetry returns the first of those and when it is ready, which is Never if there is none.
	NextRetry() (d Delivery, readyMillis int64)
	// CountReady counts the ready entries, for a reader who wants so many after the reserved ones.
	CountReady(reserved, want int64) ReadyRetries
}

// ReadyRetries is the result of Retries.CountReady.
type ReadyRetries struct {
	// Count includes the reserved entries.
	Count int64
	// Alone is set if the reader's first entry must be the only one in its reply.
	Alone bool
	// NextMillis is set if the count ended at an entry that is not ready, to when it will be.
	// Otherwise it is Never.
	NextMillis int64
}

// GroupEvents are what a group tells its policy.
type GroupEvents interface {
	// Taken reports that an entry is about to become pending, or to leave the backlog for good.
	Taken(id paged.ID)
	// Delivered reports a delivery, and whether the entry was pending before.
	Delivered(isAgain bool)
	// Failed reports that an entry is about to be taken from the consumer that holds it.
	Failed(d Delivery)
	// Finished reports that the group is done with an entry.
	Finished(id paged.ID)
	// CursorJumped reports that the cursor was moved other than by reading.
	CursorJumped()
	// ConsumerSeen reports that a consumer's SeenMillis was set.
	ConsumerSeen(c *Consumer)
	// DeliveriesFailed reports the end of a command that may have nacked entries.
	DeliveriesFailed()
	// Saving and Saved come before and after the group's record is written.
	Saving()
	Saved()
	// Destroyed reports that the group is being removed from its stream.
	Destroyed()
}

// redisRules are the DeliveryRules of a group with no policy.
type redisRules struct{}

func (redisRules) Exhausted(int64) bool    { return false }
func (redisRules) Withholds(int64) bool    { return false }
func (redisRules) RetriesAlone(int64) bool { return false }
func (redisRules) IsLastChance(int64) bool { return false }
func (redisRules) TimesOut() bool          { return false }
func (redisRules) KeepsDeleted() bool      { return false }
func (redisRules) TracksConsumers() bool   { return false }
func (redisRules) Allowance() Allowance    { return Unlimited() }
