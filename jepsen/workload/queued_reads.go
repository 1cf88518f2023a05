package workload

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"quorill/internal/client"
	"quorill/internal/rig"
	"quorill/jepsen/history"
)

// queuedReaders is large because a leader that thaws learns within a moment that it has been replaced. The more reads
// are waiting in its sockets, the likelier it is that one is served before then.
const queuedReaders = 48

// pingTimeout is below an election timeout, so that the reads follow the election at once.
const pingTimeout = 300 * time.Millisecond

// queueReads waits for a node to fall silent, appends through another, and then sends the
// silent one reads that must see that entry. It goes on until ctx ends.
func (r round) queueReads(ctx context.Context, node int) {
	// The readers connect beforehand. While a thawed leader accepted a connection, it would learn of its successor.
	readers := make([]*session, queuedReaders)
	for i := range readers {
		readers[i] = r.newSession(node)
		defer readers[i].close()
	}
	for rig.Sleep(ctx, 50*time.Millisecond) {
		if connectAll(ctx, readers) && r.isSilent(ctx, node) {
			r.appendAndRead(ctx, readers)
		}
	}
}

func connectAll(ctx context.Context, sessions []*session) bool {
	for _, s := range sessions {
		// The node may have restarted since this idle connection was made.
		if s.conn != nil && s.conn.AwaitReply(time.Millisecond) {
			s.close()
		}
		if !s.connect(ctx) {
			return false
		}
	}
	return true
}

func (r round) isSilent(ctx context.Context, node int) bool {
	_, err := client.Ask(ctx, r.Addrs[node], pingTimeout, "PING")
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func (r round) appendAndRead(ctx context.Context, readers []*session) {
	other := (readers[0].node + 1) % len(r.Addrs)
	r.withClient(ctx, other, func(writer *session) { writer.call(r.key, writer.append()) })
	var reading sync.WaitGroup
	for _, s := range readers {
		reading.Go(func() { s.call(r.key, &history.Op{Kind: history.Newest, Count: 1}) })
	}
	reading.Wait()
}
