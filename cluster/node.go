package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"quorill/cluster/admin"
	"quorill/cluster/datadir"
	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/membership"
	"quorill/cluster/peer"
	"quorill/cluster/pubsub"
	"quorill/cluster/replica"
	"quorill/cluster/vitals"
)

// A Node is one running member of a cluster.
type Node struct {
	// Origin takes the reads and writes of this node's clients. It is Replica.Origin.
	Origin *forward.Origin
	// Replica is this node's copy of the data.
	Replica *replica.Replica
	// Admin and Members serve operators.
	Admin   *admin.Admin
	Members *membership.Manager
	// Hub has this node's subscribers, and Subscriptions counts those of all nodes.
	Hub           *pubsub.Hub
	Subscriptions *pubsub.Counts
	// SentinelHub has the subscribers on the Sentinel port. It is given no message from the log.
	SentinelHub *pubsub.Hub
	// Rosters says where clients can connect.
	Rosters *RosterCache
	// Relay lets this node's server reach those of the other nodes.
	Relay *Relay

	config  Config
	id      member.ID
	dir     *datadir.Dir
	network *peer.Network
	storage replica.Storage
	disk    diskMonitor
	monitor *vitals.Monitor

	life    *lifecycle
	running sync.WaitGroup
	// draining is set once the node is about to stop.
	draining atomic.Bool
	// dismissed ends when the node has been removed from the cluster.
	dismissed context.Context
	dismiss   context.CancelFunc
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Report describes this node, with or without a leader. It does not wait for Raft or for the disk.
func (n *Node) Report() member.Report {
	roster, _ := n.Rosters.KnownRoster()
	report := n.Replica.Report()
	report.Cluster = n.network.Cluster()
	report.ClockMicros = n.config.Now().UnixMicro()
	report.DiskShort = n.disk.isShort()
	report.Draining = n.draining.Load()
	report.ClientAddr = n.config.ClientAddr
	report.Profile = n.config.Profile()
	report.AdvertisedMaster = roster.AdvertisedMaster
	return report
}

// SettleMessages returns once every pub/sub message that was acknowledged before the call has
// been handed to this node's subscribers. An error is forward.ErrClusterDown.
func (n *Node) SettleMessages() error {
	ctx, cancel := n.Origin.WithCommandTimeout(n.life.ctx)
	defer cancel()
	if err := n.Origin.Sync(ctx); err != nil {
		return forward.ErrClusterDown
	}
	if err := n.Hub.Settle(ctx); err != nil {
		return forward.ErrClusterDown
	}
	return nil
}

// Fail stops the node from taking any further part. It is at once cut off from its peers, so it
// can neither vote nor replicate. Fail may be called from any goroutine.
func (n *Node) Fail(err error) {
	n.life.fail(err)
	n.network.Disconnect()
}

// Err returns why the node failed, or nil. After a failure the process should exit.
func (n *Node) Err() error { return n.life.failure.Get() }

// Stopped is closed when the node has failed or is closing.
func (n *Node) Stopped() <-chan struct{} { return n.life.ctx.Done() }

// Dismissed is closed once the leader has said that this node is no longer a member.
func (n *Node) Dismissed() <-chan struct{} { return n.dismissed.Done() }

// Retire prepares for Close. It hands on the leadership, if this node has it, and from then on the
// node avoids taking it back.
func (n *Node) Retire(ctx context.Context) {
	n.draining.Store(true)
	leadership := n.Replica.Leadership()
	if leadership == nil || len(n.Replica.Members().Voters()) <= 1 {
		return
	}
	next, err := leadership.Handover.Transfer(ctx, "")
	if err != nil {
		n.config.Log.Info("stopping without a handover", "reason", err)
		return
	}
	n.config.Log.Info("handed the leadership over", "to", next.Name())
}

// Close stops the node. Commands in flight get no outcome. If the node has failed and its storage
// is stuck, Close returns that failure and leaves the files open.
func (n *Node) Close() error { return n.life.unlessStuck(n.close) }

// close also undoes a start that got only part of the way.
func (n *Node) close() error {
	// The order matters. The network's handlers and the node's goroutines may be waiting for Raft,
	// and one of those goroutines may be starting it. So they end first, then Raft, and only then
	// the storage that Raft uses.
	n.life.stop()
	if n.network != nil {
		n.network.Close()
	}
	n.running.Wait()
	var replicaErr error
	if n.Replica != nil {
		replicaErr = n.Replica.Close()
	}
	storageErr := n.storage.Close()
	return errors.Join(replicaErr, storageErr, n.dir.Close())
}
