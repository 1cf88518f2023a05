package list

import (
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// writeRun writes n elements, going inwards from a side and starting at a position.
// It must come before any change to the list.
func (l *list) writeRun(c *command.Call, s side, from, n int64) {
	if c.Reply == nil {
		l.loadRun(c, s, from, n)
		return
	}
	// On a copy, so that the list holds the same pages afterwards on every replica.
	reader := *l
	c.IfSending(n, func() { reader.loadRun(c, s, from, n) })
}

func (l *list) loadRun(c *command.Call, s side, from, n int64) {
	for ; n > 0 && !c.Out.Failed(); from, n = from+int64(s), n-1 {
		e := l.at(from)
		if c.Reply != nil && !c.Reply.Fits(e.sizeBytes) {
			l.deferRun(c, s, from, n)
			return
		}
		c.Out.Bulk(l.text(e))
	}
}

// deferRun notes the records that hold a run, to be loaded as the client reads.
func (l *list) deferRun(c *command.Call, s side, from, n int64) {
	pages, bodies := map[int64]*store.Ref{}, map[int64]*store.Ref{}
	for i := range n {
		at := from + i*int64(s)
		if e := l.at(at); e.large() {
			bodies[at] = l.tx.Ref(l.bodyKey(e))
		} else if pages[at>>pageBits] == nil {
			pages[at>>pageBits] = l.tx.Ref(l.pageKey(at >> pageBits))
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
			if number := at >> pageBits; p == nil || p.number != number {
				p = &page{number: number, record: pages[number].Load()}
			}
			out.Bulk(p.at(at).inline)
		}
	})
}
