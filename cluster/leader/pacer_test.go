package leader

import (
	"testing"
	"time"
)

// mostInFlight gives a pacer a steady trickle of requests, with entries that take the round trip and
// then the nodes' work. It returns the most that were in flight, once the pacer has settled.
func mostInFlight(roundTrip, work time.Duration) (most int) {
	p := entryPacer{roundTrip: roundTrip}
	var endings []time.Time
	start := time.Unix(1e9, 0)
	for elapsed := time.Duration(0); elapsed < 4*time.Second; elapsed += 100 * time.Microsecond {
		now := start.Add(elapsed)
		if len(endings) > 0 && !endings[0].After(now) {
			endings = endings[1:]
			p.noteFinished(now, roundTrip+work, 1, backlog{})
		}
		if p.hasRoom() && !p.dueAt(backlog{1, 100}).After(now) {
			p.noteProposed(now, 1)
			endings = append(endings, now.Add(roundTrip+work))
		}
		if elapsed > 2*time.Second {
			most = max(most, p.inFlight)
		}
	}
	return most
}

func TestEntriesInFlightFillTheNetworkAndNotTheDisk(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		roundTrip, work time.Duration
		want            int
	}{
		{ms / 10, 2 * ms, 1},
		{ms / 10, 100 * ms, baseInFlight},
		{20 * ms, ms / 2, 21},
		{20 * ms, 5 * ms, 5},
		{200 * ms, ms, maxInFlight},
	} {
		if got := mostInFlight(c.roundTrip, c.work); got != c.want {
			t.Errorf("with a round trip of %v and %v of work, %d entries are in flight, not %d", c.roundTrip, c.work, got, c.want)
		}
	}
}

func TestEntriesLingerOnlyForClientsThatComeBack(t *testing.T) {
	const clients, entries, took = 4, 1000, time.Millisecond
	p := entryPacer{}
	now := time.Unix(1e9, 0)
	// lingering counts the entries that wait when one request has come. In the end they have so many.
	lingering := func(arriving int) (count int) {
		for range entries {
			p.noteProposed(now, arriving)
			now = now.Add(took)
			p.noteFinished(now, took, clients, backlog{})
			if due := p.dueAt(backlog{1, 100}); due.After(now) {
				count++
				now = due
			}
		}
		return count
	}
	if got := lingering(clients); got != entries {
		t.Errorf("%d of %d entries lingered for clients that came back", got, entries)
	}
	if got := lingering(1); got > entries/50 {
		t.Errorf("%d of %d entries lingered in vain", got, entries)
	}
	if got := lingering(clients); got < entries-maxLingerPause-1 {
		t.Errorf("%d of %d entries lingered once the clients came back again", got, entries)
	}
}
