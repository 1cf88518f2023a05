package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// A streamPolicy implements stream.Policy. A stream gets one when a Q command first changes it, or
// when the cursor of a group that has read something jumps. It is stored as:
//
//	timer | retention | delays | [counters of readRanges | retention.dropped | backlogs.count]
type streamPolicy struct {
	stream    *stream.Stream
	timer     timer
	retention retention
	delays    delays
	backlogs  backlogs
	// readRanges maps the last ID of each range that was once read to its first. See readranges.go.
	readRanges paged.Map
}

func newStreamPolicy(s *stream.Stream) *streamPolicy {
	p := &streamPolicy{
		stream:     s,
		timer:      timer{stream: s, part: streamPart},
		delays:     delays{stream: s, tickets: paged.NewMap(s.Tx, s.Prefix.With('d'), 0)},
		backlogs:   backlogs{stream: s},
		readRanges: paged.NewMap(s.Tx, s.Prefix.With('r'), paged.IDBytes),
	}
	p.retention = retention{stream: s, timer: &p.timer, recheck: paged.NewMap(s.Tx, s.Prefix.With('l'), 0)}
	return p
}

// policyOf returns a stream's policy, or nil.
func policyOf(s *stream.Stream) *streamPolicy {
	p, _ := s.Policy.(*streamPolicy)
	return p
}

// policyOrEmpty is policyOf for a caller that only reads settings and counts.
func policyOrEmpty(s *stream.Stream) *streamPolicy {
	if p := policyOf(s); p != nil {
		return p
	}
	return new(streamPolicy)
}

// ensurePolicy gives a stream a policy if it has none. The caller saves the stream.
func ensurePolicy(s *stream.Stream) *streamPolicy {
	if s.Policy == nil {
		s.Policy = newStreamPolicy(s)
		storeName(s)
	}
	return policyOf(s)
}

func (p *streamPolicy) AppendTo(b []byte) []byte {
	b = wire.AppendInt(b, p.timer.dueMillis)
	b = p.retention.appendTo(b)
	b = p.delays.appendTo(b)
	if p.readRanges.Len() == 0 && p.retention.dropped == 0 && p.backlogs.count == 0 {
		return b
	}
	b = p.readRanges.AppendCounters(b)
	b = wire.AppendInt(b, p.retention.dropped)
	return wire.AppendInt(b, p.backlogs.count)
}

func (p *streamPolicy) read(r *wire.Reader) {
	p.timer.dueMillis = r.Int()
	p.retention.read(r)
	p.delays.read(r)
	if r.More() {
		p.readRanges.ReadCounters(r)
		p.retention.dropped = r.Int()
		p.backlogs.count = r.Int()
	}
}

// MayHaveManyRecords is true once any entry has been delayed, since each has a record of its own.
func (p *streamPolicy) MayHaveManyRecords() bool { return p.delays.lastSerial != 0 }

// AdmitAppend refuses an XADD while delayed entries wait for room. Otherwise new entries could take
// that room for ever.
func (p *streamPolicy) AdmitAppend(size paged.Size) (bool, error) {
	if p.yieldsForRoom(size) {
		return false, nil
	}
	if !p.delays.backlog {
		return true, nil
	}
	p.appendDueNow()
	p.stream.Save()
	switch {
	case !p.delays.backlog:
		return true, nil
	case p.delays.problem != "":
		return false, command.Limitf("ERR %s", p.delays.problem)
	default:
		return false, command.Limitf("ERR stream '%s' is full: delayed entries that waited for room come first",
			quoted(p.stream.Name))
	}
}

// yieldsForRoom is command.Call.YieldIfOver for the work of finding room for an entry.
func (p *streamPolicy) yieldsForRoom(size paged.Size) bool {
	needsRoom := p.retention.active() && (p.delays.backlog || p.retention.excess(size).Positive())
	return needsRoom && p.stream.Call.YieldIfOver(loadGroupsWork(p.stream))
}

func (p *streamPolicy) MakeRoom(size paged.Size) error { return p.retention.makeRoom(size) }

func (p *streamPolicy) WouldEvict(size paged.Size) int64 {
	r := &p.retention
	if !r.active() || !r.drop {
		return 0
	}
	return r.oldestHolding(r.excess(size))
}

func (p *streamPolicy) EntryAdded(id paged.ID) { p.retention.scheduleAging(id) }

func (p *streamPolicy) EntryStored(fields [][]byte) { p.backlogs.entryStored(fields) }

func (p *streamPolicy) EntriesRemoved() { p.retention.runSoon() }

func (p *streamPolicy) RemovalEnded(deleted []paged.ID) { p.backlogs.update(deleted) }

func (p *streamPolicy) GroupsChanged() {
	p.retention.forgetProgress()
	p.retention.runSoon()
}

func (p *streamPolicy) GroupSaved(g *stream.Group, progressed bool) {
	p.retention.groupSaved(g, progressed)
}

// appendDueNow appends the delayed entries that a command has made due, so that the next command sees
// them, and sets the timer for the others.
func (p *streamPolicy) appendDueNow() {
	work := p.delays.appendDue(command.SmallWork, p.retention.maxBytes)
	p.stream.Call.Work += work
	if p.retention.active() {
		p.timer.setBy(p.delays.nextDueMillis()) // retention may need the timer sooner
	} else {
		p.timer.set(p.delays.nextDueMillis())
	}
}

// runDue appends the delayed entries that are due and applies retention. The timer must have no
// record. It sets that again, and saves the stream.
func (p *streamPolicy) runDue(room int64) (work int64) {
	p.timer.forget()
	work = p.delays.appendDue(room, p.retention.maxBytes)
	dueMillis := p.delays.nextDueMillis()
	if p.retention.active() {
		droppedBefore := p.retention.dropped
		spent := p.retention.enforce(paged.Size{}, room)
		work += spent
		if p.retention.dropped > droppedBefore {
			p.backlogs.update(nil)
		}
		if spent >= room {
			dueMillis = p.stream.Call.NowMillis()
		}
		dueMillis = min(dueMillis, p.retention.nextAgingMillis())
	}
	p.timer.set(dueMillis)
	p.stream.Save()
	return work
}

// setLimits applies new retention limits at once, as far as small work goes.
func (p *streamPolicy) setLimits(l limits) {
	p.retention.limits = l
	p.retention.recheck.Reset(p.stream.DeletePrefix)
	p.retention.forgetProgress()
	p.timer.set(stream.Never)
	work := p.runDue(command.SmallWork)
	p.stream.Call.Work += work
}
