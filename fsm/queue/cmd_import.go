package queue

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/stream"
)

// parseMoment reads a Unix time that has passed, or -1 for none.
func parseMoment(c *command.Call, arg []byte) (int64, error) {
	millis, err := command.IntFrom(arg, -1, "ERR a time must be in Unix milliseconds, or -1")
	return min(millis, c.NowMillis()), err
}

func importConsumer(c *command.Call) error {
	seenMillis, badSeen := parseMoment(c, c.Args[5])
	activeMillis, badActive := parseMoment(c, c.Args[6])
	g, err := stream.SubjectGroup(layer{}, c)
	err = cmp.Or(badSeen, badActive, err, command.CheckName("consumer", c.Args[4]))
	if err != nil {
		return err
	}
	consumer := g.SeeConsumer(c.Args[4], max(0, seenMillis))
	consumer.ActiveMillis = activeMillis
	g.Save()
	c.Out.OK()
	return nil
}

// importPending can do what XCLAIM cannot: make an entry pending that has been deleted.
func importPending(c *command.Call) error {
	g, err := stream.SubjectGroup(layer{}, c)
	if err != nil {
		return err
	}
	if len(c.Args)%4 != 0 {
		return command.WrongArity("q.import|pending")
	}
	var deliveries []stream.Delivery
	for args := range slices.Chunk(c.Args[4:], 4) {
		id, badID := stream.ParseID(args[0], 0)
		timeMillis, badTime := parseMoment(c, args[2])
		count, badCount := parseCount("the count", "deliveries", args[3])
		number, known := g.Consumers.Number(args[1])
		err := cmp.Or(badID, badTime, badCount)
		switch {
		case err != nil:
			return err
		case id.IsZero():
			return stream.ErrBadID
		case timeMillis >= 0 && !known:
			return command.Errorf("ERR the group has no consumer '%s'", quoted(args[1]))
		}
		deliveries = append(deliveries, stream.Delivery{ID: id, Consumer: number, TimeMillis: timeMillis, Count: count})
	}
	if ok, err := c.TryReserveWork(int64(len(deliveries)), "give fewer at a time"); !ok {
		return err
	}
	for _, d := range deliveries {
		if d.TimeMillis < 0 {
			g.Nack(d.ID, d.Count)
		} else {
			g.Deliver(d.ID, g.Consumers.Change(d.Consumer), d.TimeMillis, d.Count)
		}
	}
	g.Save()
	c.Signal(c.Args[2])
	c.Out.OK()
	return nil
}
