package check

import (
	"slices"
	"sort"

	"quorill/jepsen/history"
)

// checkGroup checks that each entry is delivered as new exactly once, stays pending until it is acknowledged, and is
// not seen by the group after that.
func (sh *streamHistory) checkGroup() {
	acked := map[history.ID]*history.Op{}
	delivered := map[history.ID]*history.Op{}
	received := map[history.ID]bool{}
	acks := 0
	// offered has the entries for which an ack was sent that may have taken effect.
	offered := map[history.ID]bool{}
	for _, op := range sh.ops {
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
				sh.Report("acked entry returned", "%s has %s, after %s", op, e.ID, ack)
			}
			if op.Kind == history.Deliver {
				if first := delivered[e.ID]; first != nil {
					sh.Report("delivered twice", "%s is new to both %s and %s", e.ID, first, op)
				}
				delivered[e.ID] = op
			}
			received[e.ID] = received[e.ID] || op.Consumer != ""
		}
	}
	if acks > len(sh.entries) {
		sh.Report("acked twice", "%s has %d entries, and %d acks counted", sh.key.Name, len(sh.entries), acks)
	}
	missed := slices.DeleteFunc(slices.Clone(sh.entries), func(e history.Entry) bool { return received[e.ID] })
	if len(missed) > 0 && sh.final != nil {
		sh.Report("never delivered", "no consumer got %d entries of %s, first %s",
			len(missed), sh.key.Name, missed[0].ID)
	}
	// The final drain claims and acks whatever is still pending.
	at := slices.IndexFunc(sh.entries, func(e history.Entry) bool { return received[e.ID] && !offered[e.ID] })
	if at >= 0 && sh.final != nil {
		sh.Report("pending entry lost", "%s of %s left the pending list without an ack", sh.entries[at].ID, sh.key.Name)
	}
}

// checkDeliveryOrder checks that no delivery passes over an entry that was still new, and
// that none leaves more entries behind than can have been reserved for blocked readers.
func (sh *streamHistory) checkDeliveryOrder() {
	deliveries := slices.DeleteFunc(slices.Clone(sh.ops), func(op *history.Op) bool {
		return op.Kind != history.Deliver || op.Outcome != history.OK
	})
	// latest[n] is the last to start of the calls that delivered the first n entries.
	latest := make([]*history.Op, len(sh.entries)+1)
	for _, op := range deliveries {
		for _, e := range op.Entries {
			latest[sh.after(e.ID)] = op
		}
	}
	for n := 1; n < len(latest); n++ {
		earlier := latest[n-1]
		if latest[n] == nil || earlier != nil && earlier.Start > latest[n].Start {
			latest[n] = earlier
		}
	}
	mark := sh.highWaterMark()
	blocked := blockedTakes(sh.ops)
	for _, op := range deliveries {
		// The entries from this one on were still new when op had ended.
		stillNew := sort.Search(len(sh.entries), func(at int) bool {
			return latest[at+1] != nil && latest[at+1].Start > op.End
		})
		since := op.Start
		if op.Entries == nil && op.Block > maxWakeDelay && len(faultsNear(sh.History, op)) == 0 {
			since += op.Block - maxWakeDelay
		}
		existing, _ := mark.at(since)
		skipped := op.Entries != nil && stillNew < sh.after(op.Entries[0].ID)-1
		short := len(op.Entries) < op.Count && existing > stillNew
		if skipped || short && existing-stillNew > reservable(sh.History, blocked, op, since) {
			sh.Report("withheld", "%s passed over an entry that was still new to %s", op, latest[stillNew+1])
		}
	}
}

// checkUnseenPending checks each entry that became pending although no reader received it. A reply that was lost must
// have been able to carry it.
func (sh *streamHistory) checkUnseenPending() {
	received := map[history.ID]bool{}
	pending := map[history.ID]bool{}
	firstOwners := map[history.ID]string{}
	for _, op := range sh.ops {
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
	unseen := slices.DeleteFunc(slices.Clone(sh.entries), func(e history.Entry) bool {
		return received[e.ID] || !pending[e.ID] || sh.appends[e.Job] == nil
	})
	slots := replySlots(unansweredTakes(sh.History, sh.ops, history.Deliver))
	left := unmatched(unseen, slots, func(e history.Entry, slot replySlot) bool {
		owner, known := firstOwners[e.ID]
		return (!known || owner == slot.Consumer) && slot.mayCarry(sh.History, sh.appends[e.Job])
	})
	for _, e := range left {
		sh.Report("delivered to nobody", "the entry of %s became pending, and no reply can have carried it",
			sh.appends[e.Job])
	}
	sh.deliveriesInFlight = len(unseen) - len(left)
}
