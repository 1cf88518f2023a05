package waiters

import (
	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// An offer reserves items for a waiter while its origin checks that the client is still there.
type offer struct {
	// number comes from the wait counter, and so orders all offers.
	number uint64
	// sinceMillis is when it was made, or when it became reminded.
	sinceMillis int64
	state       offerState
	shares      []share
	// keys are those that taking the shares would change.
	keys []command.Key
}

// An offerState is stored as its number. The package comment draws the transitions.
type offerState uint8

const (
	// An unanswered offer is new.
	unanswered offerState = iota
	// A reminded offer has been found unanswered once. The time until it lapses runs from then.
	reminded
	// An accepted offer waits for the older ones in its pools, so that waiters keep their order.
	accepted
	// A lapsed offer reserves nothing. It can still be accepted, or a cluster that is slow
	// to commit would never deliver.
	lapsed
	// A renewed offer replaces one that would have given a short reply. It has longer to be answered.
	renewed
)

// A share is the part of one command.Supply that is offered.
type share struct {
	pool string
	// source is the key that has the items.
	source  command.Key
	items   int64
	fromEnd bool
	// isPartial is set if the command asks for more items than these.
	isPartial bool
	// supplyAdded and supplyItems are the supply's Horizon.Added and Items when the offer was made.
	supplyAdded, supplyItems int64
}

// These are the bits of a stored share's flags.
const (
	fromEndFlag = 1 << iota
	partialFlag
)

func (s *share) flags() (flags uint64) {
	if s.fromEnd {
		flags |= fromEndFlag
	}
	if s.isPartial {
		flags |= partialFlag
	}
	return flags
}

func (id ID) offerKey() store.Key { return store.Key{'x'}.WithNumbers(id.Origin, id.Request) }

// encode returns an offer's record. Numbers are varints, and strings follow their lengths.
//
//	offer:  number | sinceMillis | state | share count | share ... | key name ...
//	share:  pool | source name | items | flags | supplyAdded | supplyItems
func (o *offer) encode() []byte {
	b := wire.AppendUint(nil, o.number)
	b = wire.AppendInt(b, o.sinceMillis)
	b = wire.AppendUint(b, uint64(o.state))
	b = wire.AppendUint(b, uint64(len(o.shares)))
	for _, s := range o.shares {
		b = wire.AppendBytes(b, s.pool)
		b = wire.AppendBytes(b, s.source.Name)
		b = wire.AppendInt(b, s.items)
		b = wire.AppendUint(b, s.flags())
		b = wire.AppendInt(b, s.supplyAdded)
		b = wire.AppendInt(b, s.supplyItems)
	}
	return appendKeyNames(b, o.keys)
}

func decodeOffer(record []byte, db int) *offer {
	r := wire.NewReader(record)
	o := &offer{number: r.Uint(), sinceMillis: r.Int(), state: offerState(r.Uint())}
	for range r.Count() {
		s := share{pool: string(r.Bytes()), source: command.Key{DB: db, Name: string(r.Bytes())}, items: r.Int()}
		flags := r.Uint()
		s.fromEnd = flags&fromEndFlag != 0
		s.isPartial = flags&partialFlag != 0
		s.supplyAdded = r.Int()
		s.supplyItems = r.Int()
		o.shares = append(o.shares, s)
	}
	o.keys = readKeyNames(r, db)
	store.Check(r.Err())
	return o
}
