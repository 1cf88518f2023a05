package server

import (
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// slowlogCommands answers SLOWLOG and LATENCY.
type slowlogCommands struct {
	slowlog *slowlog
	out     *resp.Writer
}

func slowlogCommandsOf(c *conn) slowlogCommands {
	return slowlogCommands{slowlog: &c.server.stats.slowlog, out: c.replies.Writer}
}

func (h slowlogCommands) get(args [][]byte) error {
	if len(args) > 3 {
		return command.BadSubcommand(args)
	}
	count := int64(10)
	if len(args) == 3 {
		var err error
		count, err = command.IntFrom(args[2], -1, "ERR count should be greater than or equal to -1")
		if err != nil {
			return err
		}
	}
	entries := h.slowlog.entries()
	if count >= 0 {
		entries = entries[:min(count, int64(len(entries)))]
	}
	h.out.Array(len(entries))
	for _, e := range entries {
		h.out.Array(6)
		h.out.Int(e.id)
		h.out.Int(e.at.Unix())
		h.out.Int(e.took.Microseconds())
		h.out.Strings(e.args...)
		h.out.String(e.clientAddr)
		h.out.String(e.clientName)
	}
	return nil
}

func (h slowlogCommands) length([][]byte) error {
	h.out.Int(int64(len(h.slowlog.entries())))
	return nil
}

func (h slowlogCommands) reset([][]byte) error {
	h.slowlog.clear()
	h.out.OK()
	return nil
}

func (h slowlogCommands) latencyLatest([][]byte) error {
	h.out.Array(0)
	return nil
}

func (h slowlogCommands) latencyHistogram([][]byte) error {
	h.out.Map(0)
	return nil
}
