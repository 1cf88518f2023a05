package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/stream"
)

// maxReasonBytes leaves room for a stack trace.
const maxReasonBytes = 64 << 10

// ownDelivery returns the entry of a command that starts "key group consumer id", if that consumer holds it.
func ownDelivery(c *command.Call, g *stream.Group) (d stream.Delivery, isOwn bool, err error) {
	id, err := stream.ParseID(c.Args[4], 0)
	if err != nil {
		return d, false, err
	}
	d, pending := g.Delivery(id)
	number, known := g.Consumers.Number(c.Args[3])
	return d, pending && known && d.Consumer == number, nil
}

type nackOptions struct {
	hasDelay, isFatal bool
	delayMillis       int64
	reason            []byte
}

func parseNackOptions(args [][]byte) (o nackOptions, err error) {
	for len(args) > 0 && err == nil {
		taken := 2
		switch {
		case command.Is(args[0], "fatal") && !o.isFatal:
			taken = 1
			o.isFatal = true
		case len(args) > 1 && command.Is(args[0], "delay") && !o.hasDelay:
			o.hasDelay = true
			o.delayMillis, err = parseMillis("DELAY", args[1])
		case len(args) > 1 && command.Is(args[0], "reason") && o.reason == nil:
			o.reason = args[1]
		default:
			return o, command.Errorf("ERR syntax error at '%s'; the options are DELAY ms, FATAL and REASON text, once each",
				quoted(args[0]))
		}
		args = args[taken:]
	}
	switch {
	case err != nil:
		return o, err
	case o.isFatal && o.hasDelay:
		return o, command.Error("ERR DELAY cannot be combined with FATAL, which allows no retry")
	case len(o.reason) > maxReasonBytes:
		return o, command.Limitf("ERR REASON is longer than the limit of %d bytes", maxReasonBytes)
	}
	return o, nil
}

func qnack(c *command.Call) error {
	o, err := parseNackOptions(c.Args[5:])
	if err != nil {
		return err
	}
	g, err := stream.NamedGroup(layer{}, c)
	if err != nil {
		return err
	}
	p := groupPolicyOf(g)
	if p == nil {
		return command.Errorf("ERR group '%s' has no policy, and so would not deliver the entry again; set one with Q.POLICY",
			quoted(g.Name))
	}
	d, isOwn, err := ownDelivery(c, g)
	if err != nil {
		return err
	}
	if isOwn {
		g.SeeConsumer(c.Args[3], c.NowMillis())
		switch {
		case o.isFatal:
			g.Nack(d.ID, stream.FatalCount)
		case o.hasDelay:
			g.NackUntil(d.ID, d.Count, readyAfter(c, o.delayMillis))
		default:
			g.Nack(d.ID, d.Count)
		}
		if len(o.reason) > 0 {
			p.failures.setReason(d.ID, o.reason)
		}
		g.SaveAfterFailures()
	}
	c.Out.Bool(isOwn)
	return nil
}

func qextend(c *command.Call) error {
	g, err := stream.NamedGroup(layer{}, c)
	if err != nil {
		return err
	}
	d, isOwn, err := ownDelivery(c, g)
	if err != nil {
		return err
	}
	if isOwn {
		g.Deliver(d.ID, g.SeeConsumer(c.Args[3], c.NowMillis()), c.NowMillis(), d.Count)
		g.Save()
	}
	c.Out.Bool(isOwn)
	return nil
}
