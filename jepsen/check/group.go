package check

import (
	"slices"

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

// checkDeliveryOrder checks that no delivery passes over an entry that was still new.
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
	f := l.frontier()
	for _, op := range deliveries {
		passed := 0
		if len(op.Entries) < op.Count {
			passed, _ = f.at(op.Start)
			if op.Entries == nil && op.Block > wakePatience && len(faultsNear(l.History, op)) == 0 {
				passed, _ = f.at(op.Start + op.Block - wakePatience)
			}
		}
		if op.Entries != nil {
			passed = max(passed, l.after(op.Entries[0].ID)-1)
		}
		if later := latest[passed]; later != nil && later.Start > op.End {
			l.Report("withheld", "%s passed over an entry that was still new to %s", op, later)
		}
	}
}
