package list

import (
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// writeElements writes n elements, going inwards from a side and starting at a position.
// It must come before any change to the list.
func (l *list) writeElements(c *command.Call, s side, from, n int64) {
	if c.Reply == nil {
		l.writeNow(c, s, from, n)
		return
	}
	if n > 0 {
		l.pageAt(from) // the next pop is likely to need it too
	}
	// Only a replica that sends the reply reads the elements. It does so on a copy, so that the list
	// has the same cached pages afterwards on every replica, and so the same charges.
	c.IfSending(n, func() {
		reader := *l
		reader.writeNow(c, s, from, n)
		if c.Reply.HasDeferred() {
			l.sharePages()
		}
	})
}

// sharePages notes that a reply may refer to the cached pages.
func (l *list) sharePages() {
	for _, p := range l.pages {
		if p != nil {
			p.isPrivate = false
		}
	}
}

// writeNow writes elements for as long as they fit the reply's allowance, and defers the rest.
func (l *list) writeNow(c *command.Call, s side, from, n int64) {
	for i := int64(0); i < n && !c.Out.Failed(); i++ {
		at := from + i*int64(s)
		e := l.at(at)
		if c.Reply != nil && !c.Reply.Fits(e.sizeBytes) {
			l.writeLater(c, s, at, n-i)
			return
		}
		c.Out.Grow(len(e.inline))
		c.Out.Bulk(l.text(e))
	}
}

// writeLater notes the records that hold the elements, to be loaded as the client reads.
func (l *list) writeLater(c *command.Call, s side, from, n int64) {
	pages := map[int64]*store.Ref{}  // by number
	bodies := map[int64]*store.Ref{} // by position
	for i := range n {
		at := from + i*int64(s)
		e := l.at(at)
		if e.hasBody() {
			bodies[at] = l.tx.Ref(l.bodyKey(e))
		} else if pages[pageOf(at)] == nil {
			pages[pageOf(at)] = l.tx.Ref(l.pageKey(pageOf(at)))
		}
	}
	c.Reply.Defer(l.tx, func(out *resp.Writer) {
		var p *page
		for i := int64(0); i < n && !out.Failed(); i++ {
			at := from + i*int64(s)
			if body := bodies[at]; body != nil {
				out.Bulk(body.Load())
				continue
			}
			if number := pageOf(at); p == nil || p.number != number {
				p = &page{number: number, record: pages[number].Load()}
			}
			out.Bulk(p.at(at).inline)
		}
	})
}
