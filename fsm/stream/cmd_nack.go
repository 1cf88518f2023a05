package stream

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

type nackRequest struct {
	// recount gives the new number of deliveries.
	recount func(old int64) int64
	force   bool
	ids     []paged.ID
}

func parseNack(args [][]byte) (r nackRequest, err error) {
	switch {
	case command.Is(args[0], "silent"):
		r.recount = func(old int64) int64 { return max(1, old) - 1 }
	case command.Is(args[0], "fail"):
		r.recount = func(old int64) int64 { return old }
	case command.Is(args[0], "fatal"):
		r.recount = func(int64) int64 { return FatalCount }
	default:
		return r, command.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	var ids [][]byte
	args = args[1:]
	for len(args) > 0 && err == nil {
		switch {
		case len(args) > 1 && command.Is(args[0], "ids"):
			ids, args, err = cutIDs(args[1:], "ERR numids must be a positive integer",
				"ERR number of IDs doesn't match numids")
		case len(args) > 1 && command.Is(args[0], "retrycount"):
			var count int64
			count, err = command.Int(args[1])
			if count < 0 {
				err = command.Error("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			r.recount = func(int64) int64 { return count }
			args = args[2:]
		case command.Is(args[0], "force"):
			r.force = true
			args = args[1:]
		default:
			err = command.Errorf("ERR Unrecognized XNACK option '%s'", command.Name(args[0]))
		}
	}
	if err != nil {
		return r, err
	}
	if ids == nil {
		return r, command.Error("ERR syntax error, expected IDS keyword")
	}
	r.ids, err = parseIDs(ids)
	return r, err
}

func xnack(l Layer, c *command.Call) error {
	g, err := NamedGroup(l, c)
	if err != nil {
		return err
	}
	r, err := parseNack(c.Args[3:])
	if err != nil {
		return err
	}
	if ok, err := affordsIDs(c, r.ids, &g.Pending); !ok {
		return err
	}
	nacked := int64(0)
	for _, id := range r.ids {
		d, found := g.Delivery(id)
		if !found && r.force {
			_, found = g.Stream.Entries.Get(id)
		}
		if found {
			g.markOwnerSeen(d)
			g.Nack(id, r.recount(d.Count))
			nacked++
		}
	}
	g.SaveAfterFailures()
	signalClaimers(g)
	c.Out.Int(nacked)
	return nil
}
