package cluster

import (
	"cmp"
	"context"
	"errors"

	"quorill/cluster/admin"
	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/membership"
	"quorill/cluster/peer"
	"quorill/cluster/pubsub"
	"quorill/cluster/replica"
	"quorill/cluster/vitals"
)

// onlyGroup names the one Raft group that a node has.
const onlyGroup = ""

// Start checks the node's storage and starts it. It does not wait for other nodes.
func Start(config Config) (*Node, error) {
	if err := member.CheckName(config.Name); err != nil {
		return nil, err
	}
	dir, err := datadir.Open(config.Dir, config.Name)
	if err != nil {
		return nil, withAdvice(err, config.Dir)
	}
	n := &Node{config: config.withDefaults(dir), id: dir.Identity.ID, dir: dir, life: newLifecycle(config.Dir)}
	n.dismissed, n.dismiss = context.WithCancel(context.Background())
	if err := n.life.unlessStuck(n.startOrClose); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *Node) startOrClose() error {
	if err := n.life.explain(n.start()); err != nil {
		return errors.Join(err, n.close())
	}
	return nil
}

// start brings the state up to date with the local log before it listens for peers.
func (n *Node) start() (err error) {
	n.network, err = peer.New(n.id, n.config.Secret, n.config.Peers, n.config.Log)
	if err != nil {
		return err
	}
	if err := n.openStorage(); err != nil {
		return err
	}
	loadAddressBook(n.config, n.dir, n.network)
	n.assemble()
	n.disk.check()
	if err := n.Replica.Replay(); err != nil {
		return err
	}

	addr := cmp.Or(n.config.PeerListen, n.config.Peers[n.config.Name])
	hasCluster := n.dir.Identity.Cluster != ""
	if hasCluster {
		if err := n.startInCluster(n.dir.Identity.Cluster); err != nil {
			return err
		}
		self, _ := n.Replica.Members().Find(n.id)
		addr = cmp.Or(addr, self.Addr)
	}
	if addr != "" {
		if err := n.network.Listen(addr); err != nil {
			return err
		}
	}
	if !hasCluster {
		n.running.Go(n.joinCluster)
	}
	n.running.Go(n.Origin.Run)
	n.running.Go(func() { n.monitor.Run(n.life.ctx) })
	n.running.Go(func() { n.Hub.Run(n.life.ctx) })
	return nil
}

func (n *Node) openStorage() error {
	config := replica.StorageConfig{
		Dir: n.dir, NewLog: n.dir.Identity.Cluster == "", Skip: n.config.Skip, Log: n.config.Log,
		Fatal: n.Fail, DiskShort: n.disk.isShort, OnSync: n.config.OnSync, BeforeSync: n.config.BeforeSync,
	}
	if n.dir.Identity.Seeded {
		config.Founder = &member.Member{ID: n.id, Addr: n.config.ownAddr(), Voter: true}
	}
	if err := n.storage.Open(config); err != nil {
		return err
	}
	return n.Err()
}

// assemble makes the node's parts, which register their handlers with the network. It starts nothing.
func (n *Node) assemble() {
	ctx := n.life.ctx
	n.disk.space = n.config.Space
	n.disk.spareLogBytes = n.storage.Log.SpareBytes
	n.disk.log = n.config.Log

	// The replica needs the monitor and the hub, so those are made first, and reach it by closures.
	members := func() member.List { return n.Replica.Members() }
	n.monitor = vitals.New(vitals.Config{
		Self: n.id, Network: n.network, RaftLog: n.storage.Log, Members: members, Report: n.Report, Log: n.config.Log,
		Transfer:   func(ctx context.Context, name string) (member.ID, error) { return n.Replica.HandOver(ctx, name) },
		TimeoutNow: func(to member.Member) error { return n.Replica.SendTimeoutNow(to) },
	})
	n.Subscriptions = pubsub.NewCounts(n.id, n.network, members)
	n.Hub = pubsub.NewHub(n.Subscriptions)
	n.SentinelHub = pubsub.NewHub(pubsub.NewLocalCounts())

	n.storage.Machine.DelayLapses(n.config.LapseDelay.Milliseconds())
	n.Replica = replica.New(ctx, replica.Config{
		Self: n.id, Network: n.network.ForGroup(onlyGroup), Health: n.monitor, Log: n.config.Log,
		Now: n.config.Now, DiskShort: n.disk.isShort, Draining: n.draining.Load, SnapshotBytes: n.config.SnapshotBytes,
		Publish:             n.Hub.Publish,
		OnSnapshotInstalled: func() { n.Hub.DropAll(pubsub.Skipped) },
		OnCutOff:            n.dropCutOffSubscribers,
		Fail:                n.Fail,
		Err:                 n.Err,
	}, &n.storage)
	n.Origin = n.Replica.Origin

	n.Rosters = newRosterCache(n.id, n.network, n.Replica, n.Hub, n.SentinelHub, n.Report)
	n.Relay = newRelay(n.id, n.network, n.monitor, members)
	n.Admin = admin.New(ctx, admin.Config{
		Self: n.id, Network: n.network.ForGroup(onlyGroup), Replica: n.Replica, Storage: &n.storage, Monitor: n.monitor,
		Now: n.config.Now, Space: n.config.Space, Draining: n.draining.Load, Fail: n.Fail,
	})
	n.Members = membership.NewManager(ctx, n.membershipConfig())
	membership.ServeDiscovery(n.membershipConfig())
	vitals.Probe.Serve(n.network, n.answerProbe)
}

// dropCutOffSubscribers sends subscribers to another node, since this one hears neither messages nor
// of a new master.
func (n *Node) dropCutOffSubscribers() {
	n.Hub.DropAll(pubsub.CutOff)
	n.SentinelHub.DropAll(pubsub.CutOff)
}

func (n *Node) membershipConfig() membership.Config {
	return membership.Config{
		Self: n.id, Peers: n.config.Peers, PeerListen: n.config.PeerListen, ClaimWait: n.config.ClaimWait,
		Dir: n.dir, Network: n.network, Replica: n.Replica, Log: n.config.Log, OnDismissed: n.dismiss,
	}
}

// answerProbe serves vitals.Probe, and leader.Probe, which shares its channel.
func (n *Node) answerProbe(ctx context.Context, request vitals.Request) (vitals.Reading, error) {
	if !n.Replica.Started() {
		// Raft has not loaded its term, and a term of zero would confirm a leader that is deposed.
		return vitals.Reading{}, errors.New("the node is starting")
	}
	return n.monitor.Answer(ctx, request)
}

// joinCluster finds the cluster of a node that has none, and then starts in it.
func (n *Node) joinCluster() {
	cluster, err := membership.Join(n.life.ctx, n.membershipConfig())
	if errors.Is(err, context.Canceled) {
		return
	}
	if err == nil {
		err = n.startInCluster(cluster)
	}
	if err != nil {
		n.Fail(err)
	}
}

// startInCluster starts Raft, and all else that needs the node to have a cluster.
func (n *Node) startInCluster(cluster string) error {
	admitPeers := func() { n.network.SetCluster(cluster) }
	if err := n.Replica.Start(admitPeers); err != nil {
		return err
	}
	ctx := n.life.ctx
	config := n.membershipConfig()
	membership.CheckPeersFlag(config)
	n.running.Go(func() { n.disk.run(ctx) })
	n.running.Go(func() { membership.ExplainIsolation(ctx, config) })
	n.running.Go(func() { membership.Announce(ctx, config) })
	n.running.Go(func() { membership.WatchForOtherClusters(ctx, config) })
	n.running.Go(func() { n.Rosters.run(ctx) })
	n.running.Go(func() { n.Subscriptions.Run(ctx) })
	return nil
}
