// Package admin answers operators and their tools: the cluster's status, a node's health and
// readiness, a transfer of the leadership, a comparison of the replicas, and a backup.
//
// It only looks at a replica and asks things of it. Nothing here is on the path of a client's
// command, and the rest of the node works without it.
package admin

import (
	"context"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/replica"
	"quorill/cluster/vitals"
)

// Config is what an Admin needs of its node.
type Config struct {
	Self    member.ID
	Network *peer.Network
	Replica *replica.Replica
	Storage *replica.Storage
	Monitor *vitals.Monitor
	// Now is the wall clock.
	Now func() time.Time
	// Space gives the free and total bytes of the disk.
	Space func() (free, total uint64, err error)
	// Draining reports whether the node is about to stop.
	Draining func() bool
	// Fail is given storage errors.
	Fail func(error)
}

// An Admin serves the operator of one node. It calls the other nodes' Admins where it must.
type Admin struct {
	ctx    context.Context
	config Config
	usage  usageCache
}

// New returns an Admin that serves the other nodes' Admins, and works until ctx ends.
func New(ctx context.Context, config Config) *Admin {
	a := &Admin{ctx: ctx, config: config}
	transferRPC.Serve(config.Network, config.Replica.HandOver)
	config.Network.Handle(digestChannel, a.serveDigest)
	return a
}
