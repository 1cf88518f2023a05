package server

import (
	"context"
	"slices"

	"quorill/cluster/pubsub"
	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/resp"
)

// pubsubCommands answers PUBSUB, which describes the subscriptions on all nodes.
type pubsubCommands struct {
	ctx    context.Context
	counts subscriptionCounts
	out    *resp.Writer
}

func pubsubCommandsOf(c *conn) pubsubCommands {
	return pubsubCommands{ctx: c.socket.ctx, counts: c.port.pubsub.counts, out: c.replies.Writer}
}

func (h pubsubCommands) channels(args [][]byte) error { return h.list(pubsub.Channel, args) }

func (h pubsubCommands) shardChannels(args [][]byte) error { return h.list(pubsub.ShardChannel, args) }

func (h pubsubCommands) list(kind pubsub.Kind, args [][]byte) error {
	if len(args) > 3 {
		return command.BadSubcommand(args)
	}
	h.counts.Await(h.ctx)
	names := h.counts.Names(kind)
	if len(args) == 3 {
		names = slices.DeleteFunc(names, func(name string) bool { return !glob.Match(args[2], name) })
	}
	slices.Sort(names)
	h.out.Strings(names...)
	return nil
}

func (h pubsubCommands) numSub(args [][]byte) error { return h.count(pubsub.Channel, args[2:]) }

func (h pubsubCommands) shardNumSub(args [][]byte) error {
	return h.count(pubsub.ShardChannel, args[2:])
}

func (h pubsubCommands) count(kind pubsub.Kind, channels [][]byte) error {
	if len(channels) > 0 {
		h.counts.Await(h.ctx)
	}
	h.out.Array(2 * len(channels))
	for _, channel := range channels {
		h.out.Bulk(channel)
		h.out.Int(h.counts.Subscribers(pubsub.Topic{Name: string(channel), Kind: kind}))
	}
	return nil
}

func (h pubsubCommands) numPat([][]byte) error {
	h.counts.Await(h.ctx)
	h.out.Int(int64(h.counts.Topics(pubsub.Pattern)))
	return nil
}
