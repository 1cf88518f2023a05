// Package member has the plain data with which nodes name and describe each other: IDs, lists
// of members, and reports. It does no I/O, and imports nothing else of Quorill.
package member

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// An ID is "name/incarnation". The operator chooses the name. The incarnation is random, and
// is made when a data directory is first used. So a node that has lost its data keeps its
// name and gets a new ID, and Raft never takes it for the voter that had the data.
type ID string

// NewID joins a name and an incarnation.
func NewID(name, incarnation string) ID { return ID(name + "/" + incarnation) }

// Name returns the part that the operator chose.
func (id ID) Name() string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

// CheckName refuses a name that would be awkward in flags, logs or INFO.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`).MatchString(name) {
		return fmt.Errorf("%q is not a valid node name: use up to 63 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// A Member is a node in Raft's configuration.
type Member struct {
	ID ID `json:"id"`
	// Addr is its peer address when it joined.
	Addr  string `json:"addr"`
	Voter bool   `json:"voter"`
}

// RaftAddress returns "id@host:port". The ID is included for two reasons: Raft wants unique
// addresses, while a node and its replacement share a host and port; and the address is all
// that Raft passes to the dialer, which must check who answers.
func (m Member) RaftAddress() raft.ServerAddress {
	return raft.ServerAddress(string(m.ID) + "@" + m.Addr)
}

// Server returns m as Raft stores it.
func (m Member) Server() raft.Server {
	s := raft.Server{ID: raft.ServerID(m.ID), Address: m.RaftAddress(), Suffrage: raft.Nonvoter}
	if m.Voter {
		s.Suffrage = raft.Voter
	}
	return s
}

// FromRaftAddress reverses RaftAddress.
func FromRaftAddress(address raft.ServerAddress) Member {
	id, addr, _ := strings.Cut(string(address), "@")
	return Member{ID: ID(id), Addr: addr}
}

// A List holds the members of a Raft configuration, in the order in which they joined.
type List []Member

// Of returns the newest configuration that r knows.
func Of(r *raft.Raft) List { return In(r.GetConfiguration().Configuration()) }

// In returns the members of a configuration.
func In(configuration raft.Configuration) (list List) {
	list = slices.Grow(list, len(configuration.Servers))
	for _, s := range configuration.Servers {
		m := FromRaftAddress(s.Address)
		m.Voter = s.Suffrage == raft.Voter
		list = append(list, m)
	}
	return list
}

// Find returns the member with this ID.
func (l List) Find(id ID) (m Member, found bool) {
	if at := slices.IndexFunc(l, func(m Member) bool { return m.ID == id }); at >= 0 {
		return l[at], true
	}
	return Member{}, false
}

// Named returns the members with this name: two while one replaces the other.
func (l List) Named(name string) List {
	return slices.DeleteFunc(slices.Clone(l), func(m Member) bool { return m.ID.Name() != name })
}

// Voters returns the members that vote.
func (l List) Voters() List {
	return slices.DeleteFunc(slices.Clone(l), func(m Member) bool { return !m.Voter })
}

// ByName returns the members sorted by name.
func (l List) ByName() List {
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, func(a, b Member) int { return strings.Compare(a.ID.Name(), b.ID.Name()) })
	return sorted
}

// Quorum returns the number of voters that make a majority.
func (l List) Quorum() int { return l.countVoters(func(ID) bool { return true })/2 + 1 }

// HasMajority reports whether a majority of the voters satisfy counts.
func (l List) HasMajority(counts func(ID) bool) bool { return l.countVoters(counts) >= l.Quorum() }

func (l List) countVoters(counts func(ID) bool) (n int) {
	for _, m := range l {
		if m.Voter && counts(m.ID) {
			n++
		}
	}
	return n
}

// A Leader is the member that leads in a term, as far as one node knows. The zero value
// means that no leader is known.
type Leader struct {
	Member
	Term uint64
}

// A Report is what a node says of itself, without asking any other.
type Report struct {
	ID      ID     `json:"id"`
	Cluster string `json:"cluster"`
	// Role is "leader", "follower" or "candidate".
	Role          string `json:"role"`
	Leader        ID     `json:"leader"`
	Term          uint64 `json:"term"`
	FirstIndex    uint64 `json:"first_index"`
	LastIndex     uint64 `json:"last_index"`
	CommitIndex   uint64 `json:"commit_index"`
	AppliedIndex  uint64 `json:"applied_index"`
	SnapshotIndex uint64 `json:"snapshot_index"`
	ClockMicros   int64  `json:"clock_micros"`
	DiskShort     bool   `json:"disk_short"`
	// Behaviour is the newest behaviour version that it can apply.
	Behaviour  uint64 `json:"behaviour"`
	Draining   bool   `json:"draining"`
	ClientAddr string `json:"client_addr"`
	// AdvertisedMaster comes from the last Roster that the node knows. It lets a leader that has
	// just started keep its predecessor's choice.
	AdvertisedMaster ID `json:"entrance,omitempty"`
	Profile
}

// A Profile is how a node's server is set up, as far as other nodes need to know. It is empty for a
// node of release 0.1.0.
type Profile struct {
	// ConsoleURL and SentinelAddr are empty if the node has no such port.
	ConsoleURL   string `json:"console_url,omitempty"`
	SentinelAddr string `json:"sentinel_addr,omitempty"`
	MasterName   string `json:"master_name,omitempty"`
	// UsersDigest is equal on nodes with the same users. It derives from their passwords, so only
	// peers may see it.
	UsersDigest string `json:"users_digest,omitempty"`
}
