package stream

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
)

// parseMoment reads a Unix time that has passed, or -1 for none.
func parseMoment(c *command.Call, arg []byte) (int64, error) {
	millis, err := command.IntFrom(arg, -1, "ERR a time must be in Unix milliseconds, or -1")
	return min(millis, c.NowMillis()), err
}

func importConsumer(c *command.Call) error {
	seenMillis, badSeen := parseMoment(c, c.Args[5])
	activeMillis, badActive := parseMoment(c, c.Args[6])
	g, err := subjectGroup(c)
	if err = cmp.Or(badSeen, badActive, err, command.CheckName("consumer", c.Args[4])); err != nil {
		return err
	}
	g.seeConsumer(c.Args[4], max(0, seenMillis)).activeMillis = activeMillis
	g.save()
	c.Out.OK()
	return nil
}

// importPending can do what XCLAIM cannot: make an entry pending that has been deleted.
func importPending(c *command.Call) error {
	g, err := subjectGroup(c)
	if err != nil {
		return err
	} else if len(c.Args)%4 != 0 {
		return command.WrongArity("q.import|pending")
	}
	var deliveries []delivery
	for args := range slices.Chunk(c.Args[4:], 4) {
		id, badID := parseID(args[0], 0)
		timeMillis, badTime := parseMoment(c, args[2])
		count, badCount := parseCount("the count", "deliveries", args[3])
		number, known := g.consumerNumber(args[1])
		switch err := cmp.Or(badID, badTime, badCount); {
		case err != nil:
			return err
		case id.isZero():
			return errBadID
		case timeMillis >= 0 && !known:
			return command.Errorf("ERR the group has no consumer '%s'", quoted(args[1]))
		}
		deliveries = append(deliveries, delivery{id: id, consumer: number, timeMillis: timeMillis, count: count})
	}
	if ok, err := c.Affords(int64(len(deliveries)), "give fewer at a time"); !ok {
		return err
	}
	for _, d := range deliveries {
		if d.timeMillis < 0 {
			g.nack(d.id, d.count)
		} else {
			g.deliver(d.id, g.changeConsumer(d.consumer), d.timeMillis, d.count)
		}
	}
	g.save()
	c.Signal(c.Args[2])
	c.Out.OK()
	return nil
}
