package sentinel

import (
	"sync"

	"quorill/cluster/member"
)

// A portBook remembers the address of each member's Sentinel port. The members report those themselves,
// so they are known even under a leader whose release has no such port. Any goroutine may use it.
type portBook struct {
	health Health

	mu    sync.Mutex
	addrs map[member.ID]string
}

// listings returns the members of a roster that have a Sentinel port, each with that port as its address.
// One that is down keeps the address that it last reported, as it would in a real Sentinel.
func (b *portBook) listings(roster member.Roster) (listings []member.Listing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, node := range b.health.Vitals() {
		b.addrs[node.ID] = node.SentinelAddr
	}
	for _, listing := range roster.Members {
		listing.Addr = b.addrs[listing.ID]
		if listing.Addr != "" {
			listings = append(listings, listing)
		}
	}
	return listings
}
