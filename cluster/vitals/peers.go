package vitals

import (
	"context"
	"slices"
	"sync"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

const (
	pollInterval = 250 * time.Millisecond
	pollTimeout  = time.Second
	// testSyncTimeout is about an election's timeout. A slower disk could not store a vote in time.
	testSyncTimeout = 600 * time.Millisecond
	// roundTripSamples are kept of each link. The shortest counts, as the others include queueing.
	roundTripSamples = 4
)

// peers polls the other members.
type peers struct {
	network *peer.Network
	running sync.WaitGroup

	mu   sync.Mutex
	byID map[member.ID]*polled
}

// polled is what is known of one member.
type polled struct {
	stop    context.CancelFunc
	reading Reading
	// roundTrips is empty while the member does not answer.
	roundTrips []time.Duration
}

// follow keeps one goroutine polling each of others, until ctx ends.
func (ps *peers) follow(ctx context.Context, others member.List) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for id, p := range ps.byID {
		if _, listed := others.Find(id); !listed {
			p.stop()
			delete(ps.byID, id)
		}
	}
	for _, m := range others {
		if ps.byID[m.ID] == nil {
			ctx, stop := context.WithCancel(ctx)
			p := &polled{stop: stop}
			ps.byID[m.ID] = p
			ps.running.Go(func() { ps.poll(ctx, m, p) })
		}
	}
}

func (ps *peers) poll(ctx context.Context, m member.Member, p *polled) {
	for {
		conn, err := ps.network.Dial(ctx, m, peer.Channel(Probe))
		if err == nil {
			ps.pollOn(ctx, conn, p)
			_ = conn.Close()
		}
		ps.mu.Lock()
		p.roundTrips = nil
		ps.mu.Unlock()
		if !watch.Pause(ctx, pollInterval) {
			return
		}
	}
}

func (ps *peers) pollOn(ctx context.Context, conn *peer.Conn, p *polled) {
	conn.IdleTimeout = pollTimeout
	for {
		asked := time.Now()
		reading, err := Probe.CallOn(ctx, conn, Request{Vitals: true})
		if err != nil {
			return
		}
		ps.mu.Lock()
		p.reading = reading
		p.roundTrips = append(p.roundTrips, time.Since(asked))
		p.roundTrips = p.roundTrips[max(0, len(p.roundTrips)-roundTripSamples):]
		ps.mu.Unlock()
		if !watch.Pause(ctx, pollInterval) {
			return
		}
	}
}

// answering returns the latest reading and the round trip of those members that answer.
func (ps *peers) answering(members member.List) (readings []Reading, roundTrips []time.Duration) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, m := range members {
		if p := ps.byID[m.ID]; p != nil && len(p.roundTrips) > 0 {
			readings = append(readings, p.reading)
			roundTrips = append(roundTrips, slices.Min(p.roundTrips))
		}
	}
	return readings, roundTrips
}

// lastReading returns what a member last said, however long ago. It is zero if it has never answered.
func (ps *peers) lastReading(id member.ID) Reading {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byID[id]; p != nil {
		return p.reading
	}
	return Reading{}
}

// majorityRoundTrip returns the time to hear from enough others to make a majority, or zero.
func (ps *peers) majorityRoundTrip(members member.List) time.Duration {
	_, roundTrips := ps.answering(members.Voters())
	needed := members.Quorum() - 1
	if needed == 0 || len(roundTrips) < needed {
		return 0
	}
	slices.Sort(roundTrips)
	return roundTrips[needed-1]
}

// testDisks has each of members sync its log, and returns the readings of those that do so
// within testSyncTimeout.
func (ps *peers) testDisks(ctx context.Context, members member.List) []Reading {
	ctx, cancel := context.WithTimeout(ctx, testSyncTimeout)
	defer cancel()
	var mu sync.Mutex
	var readings []Reading
	var asking sync.WaitGroup
	for _, m := range members {
		asking.Go(func() {
			reading, err := Probe.Call(ctx, ps.network, m, Request{Vitals: true, TestSync: true})
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			readings = append(readings, reading)
		})
	}
	asking.Wait()
	return readings
}
