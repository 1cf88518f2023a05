package server

import (
	"context"
	"time"

	"quorill/cluster"
	clusteradmin "quorill/cluster/admin"
	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/cluster/pubsub"
	"quorill/cluster/vitals"
	"quorill/fsm"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
	"quorill/fsm/resp"
	"quorill/server/admin"
	"quorill/server/sentinel"
	"quorill/server/web"
	"quorill/server/web/catalog"
)

// A backend is all that the server needs of its node, divided by job. Each part of the server
// is given only the pieces that it uses.
type backend struct {
	executor  executor
	behaviour behaviourVersion
	health    health
	keyCounts keyCounter
	// pubsub is for the client port, and sentinelEvents for the Sentinel port.
	pubsub, sentinelEvents pubsubBackend
	// failNode stops the node, after a storage error that was met while sending a reply.
	failNode func(error)

	sentinel sentinel.Cluster
	admin    admin.Cluster
	web      web.Node
}

// newBackend is the only place that knows which part of the node does which job.
func newBackend(node *cluster.Node) backend {
	health := nodeHealth{node, node.Admin}
	return backend{
		executor:       node.Origin,
		behaviour:      node.Replica,
		pubsub:         pubsubBackend{hub: node.Hub, counts: node.Subscriptions, barrier: node},
		sentinelEvents: pubsubBackend{hub: node.SentinelHub, counts: node.SentinelHub.Counts(), barrier: noBarrier{}},
		health:         health,
		keyCounts:      node.Replica,
		failNode:       node.Fail,
		sentinel: sentinel.Cluster{
			NodeName:            node.Name(),
			Discovery:           node.Rosters,
			Health:              health,
			ClientSubscribers:   node.Hub,
			SentinelSubscribers: node.SentinelHub,
		},
		admin: admin.Cluster{
			Status:     node.Admin.Status,
			Membership: node.Members,
			Transfer:   node.Admin.Transfer,
			Verify:     node.Admin.Verify,
			Backup:     node.Admin.Backup,
		},
		web: web.Node{
			Name:    node.Name(),
			Err:     node.Err,
			Ready:   node.Admin.Ready,
			Status:  node.Admin.Status,
			Health:  health,
			Replica: catalog.Replica{CatchUp: node.Origin.CatchUp, Inspect: node.Replica.Inspect},
		},
	}
}

// nodeHealth joins what the node says of itself with what it has measured of the cluster.
type nodeHealth struct {
	node *cluster.Node
	*clusteradmin.Admin
}

func (h nodeHealth) Report() member.Report { return h.node.Report() }

// An executor runs commands on the replicated state, wherever the leader is.
type executor interface {
	// Submit puts writes through the log, and returns their outcome. taker is set if any of
	// them takes an item.
	Submit(commands fsm.Commands, taker *forward.Taker) (forward.Written, error)
	// Post puts writes in the log, and does not wait for their outcome.
	Post(commands fsm.Commands)
	// Read runs reads linearizably, and writes their replies to out.
	Read(commands fsm.Commands, out *resp.Writer) (forward.Read, error)
	// AwaitChange returns when a blocked read is worth repeating, or when ctx ends.
	AwaitChange(ctx context.Context, again fsm.Commands)
	// AwaitReplicas waits up to timeout for want followers to have a log index on disk, and
	// returns how many have.
	AwaitReplicas(index uint64, want int, timeout time.Duration) (have int, err error)
}

// A behaviourVersion tells whether the cluster has reached a behaviour version, which it does
// once every member runs a build that has it.
type behaviourVersion interface {
	// Upgraded answers from what this node has applied.
	Upgraded(to uint64) bool
	// CheckUpgrade asks the leader. An error is the reply for the client.
	CheckUpgrade(to uint64) error
}

// A pubsubBackend is what publishers and subscribers need.
type pubsubBackend struct {
	hub     subscriberHub
	counts  subscriptionCounts
	barrier messageBarrier
}

// A subscriberHub hands the messages in the log to this node's subscribers.
type subscriberHub interface {
	NewSubscriber(dropped func(pubsub.Loss)) *pubsub.Subscriber
	// AwaitDelivery waits briefly if the node is behind with writing to subscribers that could take more.
	AwaitDelivery(ctx context.Context)
}

// subscriptionCounts counts the subscriptions on all nodes.
type subscriptionCounts interface {
	// Await returns once the counts cover all members that are up.
	Await(ctx context.Context)
	// Share returns once those members count this node's present subscriptions.
	Share(ctx context.Context)

	Receivers(work *meter.Meter, channel []byte) (int64, error)
	Subscribers(pubsub.Topic) int64
	Names(pubsub.Kind) []string
	Topics(pubsub.Kind) int
}

// A messageBarrier orders a change of subscriptions with the messages in the log.
type messageBarrier interface {
	// SettleMessages returns once every message that was acknowledged before the call has been
	// handed to this node's subscribers.
	SettleMessages() error
}

// noBarrier is the messageBarrier for messages that are not in the log. It needs no leader.
type noBarrier struct{}

func (noBarrier) SettleMessages() error { return nil }

// health describes the node and its peers for INFO, with or without a leader.
type health interface {
	Report() member.Report
	// Vitals returns the readings of this node, and then those of the members that answer it.
	Vitals() []vitals.Reading
	Service() vitals.Service
}

// A keyCounter counts the keys in each database. It returns nil if the leader has not confirmed
// the counts by the end of ctx.
type keyCounter interface {
	KeyCounts(ctx context.Context) []keyspace.Counts
}
