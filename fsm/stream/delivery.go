package stream

import (
	"encoding/binary"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

const (
	// Never is a time that does not come.
	Never = math.MaxInt64
	// FatalCount is the delivery count by which XNACK FATAL marks an entry.
	FatalCount = math.MaxInt64
	// nobody is the consumer of a nacked entry.
	nobody = 0
)

// A delivery is stored as three big-endian words, so that the pending list has records of one size:
//
//	held by a consumer:  Serial (24 bits), Consumer (40 bits) | TimeMillis | Count
//	nacked:              HasOwnDelay (1 bit), 0               | position   | Count
//
// The position orders the nacked entries. It has one of two forms:
//
//	ReadyMillis (44 bits), Serial (20 bits)
//	1 (1 bit), the count before XNACK FATAL (63 bits)
//
// With no backoff the Serial takes the whole word. It then reads back as a time in 1970, which has
// the same effect. A fatal entry is never delivered again under a policy, so it needs no order.
const (
	deliveryBytes = 24
	consumerBits  = 40
	serialBits    = 20
	fatalPosition = 1 << 63
	ownDelayBit   = 1 << 63
)

// A Delivery is the state of one pending entry.
type Delivery struct {
	ID paged.ID
	// Consumer is the number of the consumer that holds the entry, or zero if it is nacked.
	Consumer uint64
	// TimeMillis is when that consumer was given it.
	TimeMillis int64
	// Count is how often it has been delivered, or FatalCount.
	Count int64
	// ReadyMillis is when a nacked entry may be retried.
	ReadyMillis int64
	// HasOwnDelay is set if a worker chose that time, so that a change of the backoff leaves it be.
	HasOwnDelay bool

	// serial orders the deliveries that have the same time.
	serial uint64
	// countBeforeFatal is what Count was before XNACK FATAL. Only a group with a policy keeps it.
	countBeforeFatal      int64
	knowsCountBeforeFatal bool
}

func decodeDelivery(id paged.ID, value []byte) Delivery {
	first := binary.BigEndian.Uint64(value)
	second := binary.BigEndian.Uint64(value[8:])
	d := Delivery{ID: id, Consumer: first % (1 << consumerBits), Count: int64(binary.BigEndian.Uint64(value[16:]))}
	if d.Nacked() {
		d.HasOwnDelay = first&ownDelayBit != 0
		return d.AtPosition(second)
	}
	d.serial = first >> consumerBits
	d.TimeMillis = int64(second)
	return d
}

func (d Delivery) encode() (value [deliveryBytes]byte) {
	if d.Nacked() {
		if d.HasOwnDelay {
			binary.BigEndian.PutUint64(value[:], ownDelayBit)
		}
		binary.BigEndian.PutUint64(value[8:], d.Position())
	} else {
		binary.BigEndian.PutUint64(value[:], d.serial<<consumerBits|d.Consumer)
		binary.BigEndian.PutUint64(value[8:], uint64(d.TimeMillis))
	}
	binary.BigEndian.PutUint64(value[16:], uint64(d.Count))
	return value
}

// Nacked reports whether no consumer holds the entry.
func (d Delivery) Nacked() bool { return d.Consumer == nobody }

// Position returns the number that orders a nacked entry among the others.
func (d Delivery) Position() uint64 {
	switch {
	case d.knowsCountBeforeFatal:
		return fatalPosition | uint64(d.countBeforeFatal)
	case d.ReadyMillis == 0:
		return d.serial
	default:
		return uint64(d.ReadyMillis)<<serialBits | d.serial%(1<<serialBits)
	}
}

// AtPosition returns a nacked entry with another Position.
func (d Delivery) AtPosition(position uint64) Delivery {
	moved := Delivery{ID: d.ID, Count: d.Count, HasOwnDelay: d.HasOwnDelay}
	if d.Count == FatalCount && position&fatalPosition != 0 {
		moved.knowsCountBeforeFatal = true
		moved.countBeforeFatal = int64(position &^ fatalPosition)
	} else {
		moved.ReadyMillis = ReadyMillisAt(position)
		moved.serial = position % (1 << serialBits)
	}
	return moved
}

// ReadyMillisAt returns the ReadyMillis of the entry at a position.
func ReadyMillisAt(position uint64) int64 { return int64(position >> serialBits) }

// TrueCount is Count, but for a fatal entry it is the earlier count if that is known.
func (d Delivery) TrueCount() int64 {
	if d.knowsCountBeforeFatal {
		return d.countBeforeFatal
	}
	return d.Count
}

// IdleMillis returns the time since something. It is never negative, though the cluster's time can
// step back.
func IdleMillis(sinceMillis, nowMillis int64) int64 { return max(0, nowMillis-sinceMillis) }

// idleFor reports whether the entry has been idle for so long. A nacked one always has.
func (d Delivery) idleFor(minMillis, nowMillis int64) bool {
	return d.Nacked() || IdleMillis(d.TimeMillis, nowMillis) >= minMillis
}

// oneMore returns a delivery count after another delivery. The mark of a fatal entry stays.
func oneMore(c *command.Call, count int64) int64 {
	if count == FatalCount && !beforeFirstRelease(c) {
		return count
	}
	return count + 1
}
