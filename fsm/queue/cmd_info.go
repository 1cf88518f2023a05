package queue

import (
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/stream"
)

// writeText writes a string, or a null if it is empty.
func writeText(out *resp.Writer, text string) {
	if text == "" {
		out.Null()
	} else {
		out.String(text)
	}
}

func choice[T any](set bool, yes, no T) T {
	if set {
		return yes
	}
	return no
}

func qinfo(c *command.Call) error {
	s, err := stream.MustFind(layer{}, c, c.Args[1])
	if err != nil {
		return err
	}
	out := c.Out
	p := policyOrEmpty(s)
	// A log entry of release 0.1.0 gets that release's reply.
	isExtended := c.Behaviour >= command.SafeDelivery
	out.Map(choice(isExtended, 13, 11))
	out.Field("length").Int(s.Entries.Len())
	out.Field("bytes").Int(s.Entries.Size().Bytes)
	out.Field("delayed").Int(p.delays.tickets.Len())
	out.Field("delayed-bytes").Int(p.delays.totalBytes)
	out.Field("max-age").Int(p.retention.maxAgeMillis)
	out.Field("max-bytes").Int(p.retention.maxBytes)
	out.Field("max-len").Int(p.retention.maxLength)
	out.Field("acked").String(choice(p.retention.acked, "on", "off"))
	out.Field("when-full").String(choice(p.retention.drop, "drop", "reject"))
	problem := p.delays.problem
	if isExtended {
		problem = problemOf(s, c.NowMillis())
	}
	writeText(out.Field("problem"), problem)
	stream.WriteFirst(out.Field("groups"), s.GroupCount, s.Groups(), func(g *stream.Group) {
		r := rulesOf(g)
		f := groupFigures(g, c.DB, c.NowMillis())
		out.Map(choice(isExtended, 23, 14))
		out.Field("name").Bulk(g.Name)
		out.Field("ack-timeout").Int(r.ackTimeoutMillis)
		out.Field("backoff-min").Int(r.minBackoffMillis)
		out.Field("backoff-max").Int(r.maxBackoffMillis)
		out.Field("max-deliveries").Int(r.maxDeliveries)
		writeText(out.Field("dead-letter"), r.deadLetterKey)
		out.Field("consumer-ttl").Int(r.consumerTTLMillis)
		out.Field("consumers").Int(f.Consumers)
		out.Field("lag").Int(f.Lag)
		out.Field("pending").Int(f.Pending)
		out.Field("oldest-unacked-age").Int(f.OldestUnackedMillis)
		out.Field("redeliveries").Int(f.Redeliveries)
		out.Field("dead-letters").Int(f.DeadLetters)
		writeText(out.Field("problem"), f.Problem)
		if isExtended {
			writeFlow(out, r.flowRules, f)
		}
	})
	if isExtended {
		out.Field("full").Bool(isFull(s))
		out.Field("dropped").Int(p.retention.dropped)
	}
	return nil
}

func writeFlow(out *resp.Writer, r flowRules, f GroupFigures) {
	writeText(out.Field("order-by"), r.orderField)
	writeText(out.Field("priority-by"), r.priorityField)
	out.Field("paused").String(choice(r.paused, "on", "off"))
	out.Field("rate").Int(r.rateCount)
	out.Field("rate-period").Int(r.rateMillis)
	out.Field("max-pending").Int(r.maxPending)
	out.Field("held-back").Int(f.HeldBack)
	out.Field("dead-letters-waiting").Int(f.DeadLettersWaiting)
	out.Field("acked").Int(f.Acked)
}
