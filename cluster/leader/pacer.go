package leader

import "time"

const (
	// Every log entry costs each node an fsync, so it pays to have few, full entries. The next
	// therefore waits for the one in flight, unless it already has wellFilledBytes or that one
	// has taken slowEntryTime. In those cases it is written while the other is applied.
	slowEntryTime   = 25 * time.Millisecond
	wellFilledBytes = 256 << 10
	baseInFlight    = 2

	// An entry that is crossing the network keeps no node busy, so the next need not wait for that
	// part of its time. From a round trip of minSpacing on, entries follow each other at the pace of
	// the nodes' own work, but no closer than minSpacing.
	minSpacing  = time.Millisecond
	maxInFlight = 64

	// When an entry has answered several requests, their clients are likely to send again soon. The next
	// entry lingers for them; otherwise they would split into groups that each pay for an entry. It lingers
	// no longer than the last entry took, or than maxLinger.
	maxLinger = 3 * time.Millisecond
	// Requests that come at their own pace do not come back, and below manyRequests lingering would only
	// delay them. So after it has failed, some entries go without: twice as many each time, up to maxLingerPause.
	manyRequests   = 16
	maxLingerPause = 256
)

// A backlog is the size of what waits for a log entry.
type backlog struct{ requests, sizeBytes int }

func (b backlog) plus(other backlog) backlog {
	return backlog{b.requests + other.requests, b.sizeBytes + other.sizeBytes}
}

// An entryPacer decides when the next log entry is due. It has no clock and no lock of its own.
type entryPacer struct {
	// roundTrip is the network's time for reaching a majority.
	roundTrip time.Duration
	// entryTime is a moving average of the time from proposing an entry until it has been applied.
	entryTime time.Duration

	inFlight   int
	proposedAt time.Time
	// The next entry lingers until it has lingerRequests, or until lingerUntil.
	lingerRequests int
	lingerUntil    time.Time
	// lingerPause is how many entries were to go without lingering after the last failure, and pauseLeft
	// how many of those are still to come.
	lingerPause, pauseLeft int
}

func (p *entryPacer) isNetworkSlow() bool { return p.roundTrip >= minSpacing }

// spacing returns how long an entry in flight holds up the next.
func (p *entryPacer) spacing() time.Duration {
	if !p.isNetworkSlow() {
		return slowEntryTime
	}
	return min(max(p.entryTime-p.roundTrip, minSpacing), slowEntryTime)
}

// hasRoom reports whether one more entry may be in flight.
func (p *entryPacer) hasRoom() bool {
	return p.inFlight < min(baseInFlight+int(p.roundTrip/p.spacing()), maxInFlight)
}

// dueAt returns when an entry with these contents should be proposed, if there is room for it.
func (p *entryPacer) dueAt(waiting backlog) time.Time {
	switch {
	case waiting.sizeBytes >= wellFilledBytes:
		return time.Time{}
	case p.inFlight > 0:
		return p.proposedAt.Add(p.spacing())
	case waiting.requests < p.lingerRequests:
		return p.lingerUntil
	default:
		return time.Time{}
	}
}

// noteProposed records the start of an entry with so many requests.
func (p *entryPacer) noteProposed(now time.Time, requests int) {
	p.inFlight++
	p.proposedAt = now
	switch {
	case p.lingerRequests == 0:
		p.pauseLeft = max(0, p.pauseLeft-1)
	case now.Before(p.lingerUntil) || requests >= p.lingerRequests:
		p.lingerPause /= 2
	default:
		p.lingerPause = min(2*p.lingerPause+1, maxLingerPause)
		p.pauseLeft = p.lingerPause
	}
	p.lingerRequests = 0
}

// noteFinished records the end of an entry that had so many requests, while others are waiting.
func (p *entryPacer) noteFinished(now time.Time, took time.Duration, requests int, waiting backlog) {
	const smoothing = 8
	p.inFlight--
	p.entryTime += (took - p.entryTime) / smoothing
	p.lingerRequests = 0
	active := requests + waiting.requests
	if active >= manyRequests || active > 1 && p.pauseLeft == 0 {
		stragglers := requests / manyRequests
		p.lingerRequests = active - stragglers
		p.lingerUntil = now.Add(min(took, maxLinger))
	}
}
