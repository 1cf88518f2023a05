package proxy

import (
	"context"
	"net"
	"time"

	"golang.org/x/sync/semaphore"
)

// These bound what is on its way in one direction of a connection. With a delay of 10 ms they allow 200 MB a second, or
// 400,000 writes, so the delay alone does not throttle a sender.
const (
	maxBytesInFlight  = 2 << 20
	maxChunksInFlight = 4096
	maxChunkBytes     = 32 << 10
)

// A chunk is the result of one read. One with no bytes is the end of the connection, which a cut holds back too.
type chunk struct {
	bytes  []byte
	sentAt time.Time
}

// relay copies one direction of a connection, under that direction's fault. Reading runs apart from writing, so that
// the delays of successive chunks overlap, as on a real link.
func (n *Network) relay(ctx context.Context, d direction, from, to net.Conn) {
	chunks := make(chan chunk, maxChunksInFlight)
	room := semaphore.NewWeighted(maxBytesInFlight)
	n.running.Go(func() { readChunks(ctx, from, room, chunks) })
	var timer preciseTimer
	defer timer.close()
	// A throttled link keeps to a schedule, so that oversleeping does not lower its rate.
	var busyUntil time.Time
	for c := range chunks {
		f := n.awaitOpen(ctx, d)
		if f.Cut {
			return // the connection has ended, and what the cut held back must not slip through
		}
		wait := time.Until(c.sentAt.Add(f.Delay))
		if f.BytesPerSecond > 0 {
			if busyUntil.Before(c.sentAt) {
				busyUntil = c.sentAt
			}
			busyUntil = busyUntil.Add(time.Duration(len(c.bytes)) * time.Second / time.Duration(f.BytesPerSecond))
			wait = max(wait, time.Until(busyUntil))
		}
		if wait > 0 {
			timer.sleep(wait)
		}
		if _, err := to.Write(c.bytes); err != nil || c.bytes == nil {
			return
		}
		room.Release(int64(len(c.bytes)))
	}
}

// readChunks reads until the connection or ctx ends, and takes room for each chunk.
func readChunks(ctx context.Context, from net.Conn, room *semaphore.Weighted, chunks chan<- chunk) {
	defer close(chunks)
	buf := make([]byte, maxChunkBytes)
	for {
		size, _ := from.Read(buf)
		c := chunk{append([]byte(nil), buf[:size]...), time.Now()}
		if room.Acquire(ctx, int64(size)) != nil {
			return
		}
		select {
		case chunks <- c:
		case <-ctx.Done():
			return
		}
		if size == 0 {
			return
		}
	}
}
