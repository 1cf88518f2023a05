package member

import "slices"

// A Roster lists the members with their addresses for clients. It is what Sentinel's
// commands answer from.
type Roster struct {
	// AdvertisedMaster is the member that Sentinel clients are told is the master. It need not be
	// the leader, since any member serves any client. So it changes only when that member goes
	// away or becomes slow. Its JSON name is the one that release 0.1.0 uses.
	AdvertisedMaster ID        `json:"entrance"`
	Members          []Listing `json:"members"`
}

// A Listing is one member of a Roster.
type Listing struct {
	ID ID `json:"id"`
	// Addr is its address for clients.
	Addr string `json:"addr"`
	Up   bool   `json:"up"`
}

// Find returns the listing of a member.
func (r Roster) Find(id ID) (l Listing, found bool) {
	if at := slices.IndexFunc(r.Members, func(l Listing) bool { return l.ID == id }); at >= 0 {
		return r.Members[at], true
	}
	return Listing{}, false
}
