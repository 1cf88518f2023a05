// Package cluster runs one member of a Raft group: its directory, its log, its
// state machine and its connections to the others. It gives the server a place
// to send commands, and knows nothing of clients.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/forward"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/pubsub"
	"quorill/cluster/raftlog"
	"quorill/cluster/snapshot"
	"quorill/cluster/transport"
	"quorill/cluster/vitals"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/keyspace"
	"quorill/internal/failpoint"
)

// Config describes a node.
type Config struct {
	Name string
	Dir  string
	// Peers gives the peer address of each member, by name. Without it a new node
	// forms a cluster of one.
	Peers map[string]string
	// PeerListen defaults to this node's own peer address, if it has one.
	PeerListen string
	Secret     string
	// ClientAddr is where clients are told to find this node.
	ClientAddr string
	Log        *slog.Logger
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
	// Space gives the free and total bytes of the disk.
	Space func() (free, total uint64, err error)
	// BeforeSync is called as part of each sync of the log, and can make it slow or hang.
	BeforeSync func()
}

// A Node is a running member.
type Node struct {
	// Origin takes the commands of this node's clients.
	*forward.Origin
	// Hub has this node's subscribers, and Subscriptions the counts of all nodes'.
	Hub           *pubsub.Hub
	Subscriptions *pubsub.Counts

	config      Config
	id          member.ID
	dir         *datadir.Dir
	log         *raftlog.Log
	snapshots   *snapshot.Store
	machine     *fsm.Machine
	network     *peer.Network
	transport   *transport.Transport
	marks       marks
	rosters     rosters
	pacer       sweepPacer
	monitor     *vitals.Monitor
	usage       usageCache
	replication peer.Progress

	// raft is nil until the node has a cluster.
	raft       watch.Value[*raft.Raft]
	leadership watch.Value[member.Leader]
	reign      watch.Value[*leader.Leadership]
	applied    watch.Value[uint64]

	diskShort, draining atomic.Bool
	// unsavedBytes were written to the state since the last snapshot.
	unsavedBytes atomic.Int64

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	failure watch.Value[error]

	dismissed context.Context
	dismiss   context.CancelFunc
}

// Start checks the node's storage and starts it. It does not wait for other nodes.
func Start(config Config) (*Node, error) {
	if err := member.CheckName(config.Name); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(config.Dir, config.Name)
	if err != nil {
		return nil, explain(err, config.Dir)
	}
	config.SnapshotBytes = cmp.Or(config.SnapshotBytes, defaultSnapshotBytes)
	if failpoint.On(failpoint.FrequentSnapshots) {
		config.SnapshotBytes = 1 << 20
	}
	if config.Now == nil {
		config.Now = failpoint.Clock()
	}
	if config.Space == nil {
		config.Space = dir.Space
	}
	n := &Node{config: config, id: dir.Identity.ID, dir: dir, rosters: rosters{wake: watch.NewSignal()}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.dismissed, n.dismiss = context.WithCancel(context.Background())
	if err := n.unlessStuck(n.startOrClose); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *Node) startOrClose() error {
	err := n.start()
	// A failure names the damaged file, which the error that followed may not.
	err = cmp.Or(n.Err(), explain(err, n.config.Dir))
	if err != nil {
		return errors.Join(err, n.close())
	}
	return nil
}

func (n *Node) start() (err error) {
	if n.network, err = peer.New(n.id, n.config.Secret, n.config.Peers, n.config.Log); err != nil {
		return err
	}
	if err := n.openStorage(); err != nil {
		return err
	}
	n.log.BeforeSync = n.config.BeforeSync
	n.monitor = n.newMonitor()
	n.openBook()
	n.checkDisk()
	n.Subscriptions = pubsub.NewCounts(n.id, n.network, n.members)
	n.Hub = pubsub.NewHub(n.Subscriptions)
	forwarding := forward.Config{
		Self: n.id, Network: n.network, Machine: n.machine,
		Leader: &n.leadership, Leadership: &n.reign, Applied: &n.applied, Replication: &n.replication, Fatal: n.Fail,
		CutOff: func() { n.Hub.DropAll(pubsub.CutOff) },
	}
	n.Origin = forward.NewOrigin(n.ctx, forwarding)
	if err := n.replay(); err != nil {
		return err
	}
	forward.Serve(forwarding)
	n.servePeers()

	addr := cmp.Or(n.config.PeerListen, n.config.Peers[n.config.Name])
	joined := n.dir.Identity.Cluster != ""
	if joined {
		if err := n.startRaft(n.dir.Identity.Cluster); err != nil {
			return err
		}
		self, _ := n.members().Find(n.id)
		addr = cmp.Or(addr, self.Addr)
	}
	if addr != "" {
		if err := n.network.Listen(addr); err != nil {
			return err
		}
	}
	if !joined {
		n.running.Go(n.findCluster)
	}
	n.running.Go(n.Run)
	n.running.Go(func() { n.monitor.Run(n.ctx) })
	n.running.Go(func() { n.Hub.Run(n.ctx) })
	return nil
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

func (n *Node) members() member.List {
	if r := n.raft.Get(); r != nil {
		return member.Of(r)
	}
	return nil
}

// KeyCounts returns the counts of each database, or nil if the leader has not
// confirmed them by the end of ctx.
func (n *Node) KeyCounts(ctx context.Context) []keyspace.Counts {
	if !n.CatchUp(ctx) {
		return nil
	}
	view, err := n.machine.View()
	if err != nil {
		return nil
	}
	defer view.Close()
	counts, err := view.KeyCounts()
	if err != nil {
		n.Fail(err)
		return nil
	}
	return counts[:]
}

// SettleMessages returns once every message that was acknowledged before the call has
// been handed to this node's subscribers. An error is forward.ErrClusterDown.
func (n *Node) SettleMessages() error {
	ctx, cancel := n.WithCommandTimeout(n.ctx)
	defer cancel()
	if n.Sync(ctx) != nil || n.Hub.Settle(ctx) != nil {
		return forward.ErrClusterDown
	}
	return nil
}

// Retire hands on the leadership, if this node has it, and declines to take it back.
func (n *Node) Retire(ctx context.Context) {
	n.draining.Store(true)
	if reign := n.reign.Get(); reign != nil && len(n.members().Voters()) > 1 {
		if heir, err := reign.Handover.Transfer(ctx, ""); err != nil {
			n.config.Log.Info("stopping without a handover", "reason", err)
		} else {
			n.config.Log.Info("handed the leadership over", "to", heir.Name())
		}
	}
}

// Close stops the node. Commands in flight get no outcome. If the node has failed and
// its storage is stuck, Close returns that failure and leaves the files open.
func (n *Node) Close() error { return n.unlessStuck(n.close) }

func (n *Node) close() error {
	n.stop()
	// All that waits on a future of Raft's ends first: after a shutdown, one may
	// never resolve.
	if n.network != nil {
		n.network.Close()
	}
	n.running.Wait()
	var errs []error
	if r := n.raft.Get(); r != nil {
		errs = append(errs, r.Shutdown().Error())
	} else if n.transport != nil {
		errs = append(errs, n.transport.Close())
	}
	if n.machine != nil {
		n.machine.Close()
	}
	if n.snapshots != nil {
		n.snapshots.Close()
	}
	if n.log != nil {
		errs = append(errs, n.log.Close())
	}
	return errors.Join(append(errs, n.dir.Close())...)
}
