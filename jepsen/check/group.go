package check

import (
	"slices"
	"sort"

	"quorill/jepsen/history"
)

func (l *ledger) checkGroup() {
	acked, delivered, received := map[history.ID]*history.Op{}, map[history.ID]*history.Op{}, map[history.ID]bool{}
	acks, offered := 0, map[history.ID]bool{}
	for _, op := range l.ops {
		for _, id := range op.IDs {
			offered[id] = offered[id] || op.Kind == history.Ack && op.Outcome != history.Failed
		}
		if op.Kind == history.Ack && op.Outcome == history.OK {
			acks += op.Number
			for _, id := range op.IDs {
				if acked[id] == nil {
					acked[id] = op
				}
			}
		}
		if op.Consumer == "" && op.Kind != history.Pending {
			continue
		}
		for _, e := range op.Entries {
			if ack := acked[e.ID]; ack != nil && ack.End < op.Start {
				l.Report("acked entry returned", "%s has %s, after %s", op, e.ID, ack)
			}
			if op.Kind == history.Deliver {
				if first := delivered[e.ID]; first != nil {
					l.Report("delivered twice", "%s is new to both %s and %s", e.ID, first, op)
				}
				delivered[e.ID] = op
			}
			received[e.ID] = received[e.ID] || op.Consumer != ""
		}
	}
	if acks > len(l.entries) {
		l.Report("acked twice", "%s has %d entries, and %d acks counted", l.key.Name, len(l.entries), acks)
	}
	if missed := slices.DeleteFunc(slices.Clone(l.entries), func(e history.Entry) bool { return received[e.ID] }); len(missed) > 0 && l.final != nil {
		l.Report("never delivered", "no consumer got %d entries of %s, first %s", len(missed), l.key.Name, missed[0].ID)
	}
	// The final drain claims and acks whatever is still pending.
	if at := slices.IndexFunc(l.entries, func(e history.Entry) bool { return received[e.ID] && !offered[e.ID] }); at >= 0 && l.final != nil {
		l.Report("pending entry lost", "%s of %s left the pending list without an ack", l.entries[at].ID, l.key.Name)
	}
}

// checkDeliveryOrder checks that no delivery passes over an entry that was still new, and
// that none leaves more entries behind than can have been reserved for blocked readers.
func (l *ledger) checkDeliveryOrder() {
	deliveries := slices.DeleteFunc(slices.Clone(l.ops), func(op *history.Op) bool { return op.Kind != history.Deliver || op.Outcome != history.OK })
	// latest[n] is the last to start of the calls that delivered the first n entries.
	latest := make([]*history.Op, len(l.entries)+1)
	for _, op := range deliveries {
		for _, e := range op.Entries {
			latest[l.after(e.ID)] = op
		}
	}
	for n := 1; n < len(latest); n++ {
		if earlier := latest[n-1]; latest[n] == nil || earlier != nil && earlier.Start > latest[n].Start {
			latest[n] = earlier
		}
	}
	f, blocked := l.frontier(), blockedTakes(l.ops)
	for _, op := range deliveries {
		// The entries from this one on were still new when op had ended.
		stillNew := sort.Search(len(l.entries), func(at int) bool { return latest[at+1] != nil && latest[at+1].Start > op.End })
		since := op.Start
		if op.Entries == nil && op.Block > wakePatience && len(faultsNear(l.History, op)) == 0 {
			since += op.Block - wakePatience
		}
		existing, _ := f.at(since)
		skipped := op.Entries != nil && stillNew < l.after(op.Entries[0].ID)-1
		short := len(op.Entries) < op.Count && existing > stillNew
		if skipped || short && existing-stillNew > reservable(l.History, blocked, op, since) {
			l.Report("withheld", "%s passed over an entry that was still new to %s", op, latest[stillNew+1])
		}
	}
}

// checkReadersWereThere checks that each entry that became pending without any reader being
// told can have been in a lost reply.
func (l *ledger) checkReadersWereThere() {
	received, pending, firstOwners := map[history.ID]bool{}, map[history.ID]bool{}, map[history.ID]string{}
	for _, op := range l.ops {
		for _, e := range op.Entries {
			switch {
			case op.Kind == history.Deliver:
				received[e.ID] = true
			case op.Kind == history.Pending, op.Consumer != "":
				pending[e.ID] = true
			}
			if e.Deliveries == 1 {
				firstOwners[e.ID] = e.Owner
			}
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(l.entries), func(e history.Entry) bool {
		return received[e.ID] || !pending[e.ID] || l.appends[e.Job] == nil
	})
	slots := replySlots(unansweredTakes(l.History, l.ops, history.Deliver))
	left := unmatched(unseen, slots, func(e history.Entry, slot replySlot) bool {
		owner, known := firstOwners[e.ID]
		return (!known || owner == slot.Consumer) && slot.mayCarry(l.History, l.appends[e.Job])
	})
	for _, e := range left {
		l.Report("delivered to nobody", "the entry of %s became pending, and no reply can have carried it", l.appends[e.Job])
	}
	l.deliveriesInFlight = len(unseen) - len(left)
}
