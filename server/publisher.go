package server

import (
	"context"

	"quorill/cluster/pubsub"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/meter"
)

// A publisher runs a client's PUBLISH and SPUBLISH commands. A message goes through the log like a
// write, which gives all subscribers the same order. The number of receivers is not replicated
// state, so it is counted here and sent along.
type publisher struct {
	ctx      context.Context
	backend  pubsubBackend
	pipeline *pipeline
	// These are kept here so that a PUBLISH allocates nothing.
	matching    meter.Meter
	publication fsm.Publication
}

func (p *publisher) publish(args [][]byte) error {
	publication, err := p.prepare(p.newMatchingBudget(), args)
	if err != nil {
		return err
	}
	p.pipeline.addInternal(publication)
	clear(publication) // it must not keep a large input buffer alive
	return nil
}

// newMatchingBudget returns a meter that bounds the matching of channels against subscribers'
// patterns. It is valid until the next call.
func (p *publisher) newMatchingBudget() *meter.Meter {
	p.matching = *meter.NewBudget()
	return &p.matching
}

// prepare returns the internal command that stands for a PUBLISH or an SPUBLISH in the log. It is
// valid until the next call.
func (p *publisher) prepare(matching *meter.Meter, args [][]byte) ([][]byte, error) {
	m := command.Message{Channel: args[1], Payload: args[2], Shard: command.Is(args[0], "spublish")}
	if err := m.Check(); err != nil {
		return nil, err
	}
	receivers, err := p.countReceivers(matching, m)
	if err != nil {
		return nil, err
	}
	if pending := &p.pipeline.pending; receivers > 0 && !pending.hasAwaitedDelivery {
		p.backend.hub.AwaitDelivery(p.ctx)
		pending.hasAwaitedDelivery = true
	}
	return p.publication.Publish(m, receivers), nil
}

func (p *publisher) countReceivers(matching *meter.Meter, m command.Message) (int64, error) {
	counts := p.backend.counts
	counts.Await(p.ctx)
	if m.Shard {
		return counts.Subscribers(pubsub.TopicOf(m)), nil
	}
	return counts.Receivers(matching, m.Channel)
}
