package queue

import (
	"bytes"
	"slices"

	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// maxBacklogs limits the groups of one stream that have a backlog, since each adds to the cost of every XADD.
const maxBacklogs = 100

// backlogs lists a stream's groups that have a backlog, so that those can follow the changes to its entries.
// The names have a record of their own, and the stream's policy stores the count.
type backlogs struct {
	stream *stream.Stream
	count  int64
}

func (bs *backlogs) key() store.Key { return bs.stream.Prefix.With('a') }

func (bs *backlogs) names() [][]byte {
	if bs.count == 0 {
		return nil
	}
	return wire.NewReader(bs.stream.Tx.Get(bs.key())).List(nil)
}

// store replaces the names, and saves the stream.
func (bs *backlogs) store(names [][]byte) {
	bs.count = int64(len(names))
	if bs.count == 0 {
		bs.stream.Tx.Delete(bs.key())
	} else {
		bs.stream.Tx.Set(bs.key(), wire.AppendList(nil, names))
	}
	bs.stream.Save()
}

func (bs *backlogs) add(g *stream.Group) { bs.store(append(bs.names(), g.Name)) }

func (bs *backlogs) remove(g *stream.Group) {
	bs.store(slices.DeleteFunc(bs.names(), func(name []byte) bool { return bytes.Equal(name, g.Name) }))
}

// entryStored updates the backlogs if a new entry makes that due. A read then has only a few small ones to add.
func (bs *backlogs) entryStored(fields [][]byte) {
	if bs.count == 0 {
		return
	}
	if bs.stream.Entries.Appended()%arrangeBatch == 0 || wire.ListBytes(fields) >= largeEntryBytes {
		bs.update(nil)
	}
}

// update gives each backlog the stream's new entries, and takes out those that were deleted or trimmed.
// The running command must hold none of the stream's groups.
func (bs *backlogs) update(deleted []paged.ID) {
	s := bs.stream
	for _, name := range bs.names() {
		g := s.Group(name)
		p := groupPolicyOf(g)
		for _, id := range deleted {
			p.backlog.dropIfDeleted(id)
		}
		work := p.Arrange(0)
		s.Call.Work += work + timerWork
		g.Save()
		g.Keep()
	}
}
