package paged

import (
	"slices"

	"quorill/fsm/wire"
)

// Each log entry that appends to a sequence rewrites its open page. If entries come slowly, each in a log
// entry of its own, a full page is thus written some forty times over. So such a page is sealed early:
// once it has shortPageEntries and shortPageBytes, if its entries have come slowMillis apart on average.
const (
	shortPageEntries = 8
	shortPageBytes   = 1 << 10
	slowMillis       = 2
)

// isShort reports whether a sealed page is far from full.
func (p *entryPage) isShort() bool { return len(p.data) < PageBytes/2 && len(p.entries) < PageEntries }

// A tail is the open page, with its header decoded. Its key is nil until it has been loaded.
type tail struct {
	page
	pageHeader
	// followsFullPage is set if the page before was filled in the same Tx, as this one probably will be.
	followsFullPage bool
}

// Append adds an entry whose id is above Last. isNow says that id.Major is the present time in
// milliseconds, and so tells how fast entries come.
//
// It calls counted once the counters include the entry, and before the page is written, so that the owner
// can add writes of its own at that point.
func (s *Sequence) Append(id ID, fields [][]byte, isNow bool, counted func()) {
	t := s.openTail(id)
	pageEntries := s.appended.Entries - t.before.Entries + 1
	isSlow := isNow && id.Major >= t.base+uint64(pageEntries)*slowMillis

	e := Entry{ID: id, start: int32(len(t.data)), bodyBytes: int32(wire.ListBytes(fields))}
	t.makeRoom(e, isSlow)
	t.data = ID{id.Major - t.base, id.Minor}.AppendVarints(t.data)
	t.data = wire.AppendUint(t.data, uint64(e.bodyBytes))
	if e.large() {
		s.hasLarge = true
		s.tx.Set(s.bodyKey(id), wire.AppendList(make([]byte, 0, e.bodyBytes), fields))
	} else {
		t.data = wire.AppendList(t.data, fields)
	}
	e.end = int32(len(t.data))

	if s.live.Entries == 0 {
		s.first = id
	}
	s.last = id
	s.live = s.live.Plus(e.Size())
	s.appended = s.appended.Plus(e.Size())
	counted()

	stored := s.storeTail(pageEntries, isSlow)
	if p := s.recent; p != nil && !p.sealed {
		// Readers that keep up with the writers would otherwise decode the page after each append.
		e.page = p
		p.page = stored
		p.pageHeader = t.pageHeader
		p.entries = append(p.entries, e)
	}
}

// openTail returns the open page. If there is none, it starts one for an entry with this ID.
func (s *Sequence) openTail(id ID) *tail {
	t := &s.tail
	if t.key == nil {
		t.page = s.pages.open()
		if t.data != nil {
			t.pageHeader = readPageHeader(wire.NewReader(t.data))
		}
	}
	if t.data == nil {
		const usualStartBytes = 256
		t.pageHeader = pageHeader{number: s.nextPage, before: s.appended, base: id.Major}
		t.data = t.appendTo(make([]byte, 0, usualStartBytes))
		s.nextPage++
	}
	return t
}

// makeRoom gives a page that is likely to fill its full size at once, rather than in many steps.
func (t *tail) makeRoom(e Entry, isSlow bool) {
	if e.large() || cap(t.data)-len(t.data) >= entryHeaderBytes+int(e.bodyBytes) {
		return
	}
	if !isSlow && (t.followsFullPage || len(t.data) > shortPageBytes) {
		t.data = slices.Grow(t.data, PageBytes+entryHeaderBytes+int(e.bodyBytes)-len(t.data))
	}
}

// storeTail writes the open page, which has had so many entries, or seals it. It returns what it wrote.
func (s *Sequence) storeTail(entries int64, isSlow bool) (stored page) {
	t := &s.tail
	isFull := len(t.data) >= PageBytes || entries >= PageEntries
	switch {
	case isFull:
		stored = s.pages.sealForReading(t.data, s.last)
	case isSlow && entries >= shortPageEntries && len(t.data) >= shortPageBytes:
		stored = s.pages.seal(t.data, s.last)
	default:
		s.tx.Set(t.key, t.data)
		return t.page
	}
	s.tx.Delete(t.key)
	t.data = nil
	t.followsFullPage = isFull
	return stored
}
