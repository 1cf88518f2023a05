package stream

import "quorill/fsm/paged"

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

	// EntryAdded reports a new entry.
	EntryAdded(id paged.ID)
	// EntriesRemoved reports that a command has deleted or trimmed entries.
	EntriesRemoved()
	// GroupsChanged reports that a group was created or destroyed, or had its cursor set.
	GroupsChanged()
	// GroupSaved reports that a group's record was written. progressed is set if the group has
	// stopped needing some entry since it was loaded or last saved.
	GroupSaved(g *Group, progressed bool)
}

// A GroupPolicy decides what happens to a group's entries when their deliveries fail.
type GroupPolicy interface {
	// AppendTo appends the policy to the group's record. It must add at least one byte.
	AppendTo(b []byte) []byte
	DeliveryRules
	Retries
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
	// Redelivered reports that a pending entry was delivered again.
	Redelivered()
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
