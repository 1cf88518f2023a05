package cluster

import (
	"cmp"
	"log/slog"
	"time"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/fsm"
	"quorill/internal/failpoint"
)

// defaultSnapshotBytes is about how much log a restart replays.
const defaultSnapshotBytes = 32 << 20

// Config describes a node.
type Config struct {
	Name string
	Dir  string
	// Peers gives the peer address of each member, by name. Without it a new node
	// forms a cluster of one.
	Peers map[string]string
	// PeerListen defaults to this node's own peer address, if it has one.
	PeerListen string
	// Secret is shared by all nodes, and authenticates them to each other.
	Secret string
	// ClientAddr is where clients are told to find this node.
	ClientAddr string
	// Profile, unless nil, describes the node's server to other nodes.
	Profile func() member.Profile
	Log     *slog.Logger
	// Skip names commands that crashed the state machine, and are to be left out.
	Skip []fsm.StepID
	// OnSync, unless nil, is told how long each write to the log took.
	OnSync func(time.Duration)

	// The rest have defaults, and are for tests to set.

	// Now is the node's wall clock.
	Now func() time.Time
	// SnapshotBytes of new log start a snapshot.
	SnapshotBytes int64
	// ClaimWait is how long a node listens for another cluster before it founds one alone.
	ClaimWait time.Duration
	// LapseDelay is added to the time that a blocked client's node has to answer an offer.
	LapseDelay time.Duration
	// Space gives the free and total bytes of the disk.
	Space func() (free, total uint64, err error)
	// BeforeSync is called as part of each sync of the log, and can make it slow or hang.
	BeforeSync func()
}

func (c Config) withDefaults(dir *datadir.Dir) Config {
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, defaultSnapshotBytes)
	if failpoint.On(failpoint.FrequentSnapshots) {
		c.SnapshotBytes = 1 << 20
	}
	if c.Profile == nil {
		c.Profile = func() member.Profile { return member.Profile{} }
	}
	if c.Now == nil {
		c.Now = failpoint.Clock()
	}
	if c.Space == nil {
		c.Space = dir.Space
	}
	return c
}
