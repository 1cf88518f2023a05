package stream

import (
	"cmp"
	"slices"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// A readRequest is an XREAD or an XREADGROUP.
type readRequest struct {
	count           int64 // zero if not given
	blocks          bool
	timeoutMillis   int64
	group, consumer []byte
	noAck, claims   bool
	minIdleMillis   int64
	keys, ids       [][]byte
}

func parseRead(c *command.Call, grouped bool) (r readRequest, err error) {
	hasGroup := false
	for args := c.Args[1:]; r.keys == nil; {
		taken := 2
		switch {
		case len(args) > 1 && command.Is(args[0], "block"):
			r.blocks = true
			r.timeoutMillis, err = command.TimeoutMillis(args[1], c.NowMillis())
		case len(args) > 1 && command.Is(args[0], "count"):
			r.count, err = command.Int(args[1])
			r.count = max(0, r.count)
		case len(args) > 1 && command.Is(args[0], "streams"):
			if len(args)%2 == 0 {
				return r, unbalanced(grouped)
			}
			r.keys, r.ids = args[1:1+len(args)/2], args[1+len(args)/2:]
		case len(args) > 2 && command.Is(args[0], "group"):
			taken, hasGroup, r.group, r.consumer = 3, true, args[1], args[2]
			err = groupOnly("GROUP", grouped)
		case len(args) > 1 && command.Is(args[0], "claim"):
			err = r.parseClaim(c, args[1], grouped)
		case len(args) > 0 && command.Is(args[0], "noack"):
			taken, r.noAck = 1, true
			err = groupOnly("NOACK", grouped)
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return r, err
		}
		args = args[taken:]
	}
	if grouped && !hasGroup {
		return r, command.Error("ERR Missing GROUP option for XREADGROUP")
	}
	return r, nil
}

func (r *readRequest) parseClaim(c *command.Call, arg []byte, grouped bool) (err error) {
	r.claims = true
	if r.minIdleMillis, err = command.IntOr(arg, "ERR min-idle-time is not an integer or out of range"); r.minIdleMillis < 0 {
		err = command.Error("ERR min-idle-time must be a positive integer")
	}
	return cmp.Or(groupOnly("CLAIM", grouped), err, c.Needs(command.FirstRelease))
}

// lane is the same for the reads that can take the same entries, and never a list's.
func (r *readRequest) lane(c *command.Call) string {
	switch {
	case c.Behaviour < command.FirstRelease:
		return string(r.group)
	case r.claims:
		return strconv.FormatInt(r.minIdleMillis, 10) + ">" + string(r.group)
	default:
		return ">" + string(r.group)
	}
}

func unbalanced(grouped bool) error {
	if grouped {
		return command.Error("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	}
	return command.Error("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
}

func groupOnly(option string, grouped bool) error {
	if grouped {
		return nil
	}
	return command.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
}

// nothing ends a read that found no entries. To wait, it will be run as again.
func (r *readRequest) nothing(c *command.Call, again [][]byte) {
	if !r.blocks || c.InTransaction {
		c.Out.NullArray()
		return
	}
	c.Wait = &command.Wait{Lane: r.lane(c), TimeoutMillis: r.timeoutMillis, Args: again}
	for _, key := range r.keys {
		c.Wait.Keys = append(c.Wait.Keys, c.Key(key))
	}
}

// startStreams and startStream frame a read's reply: a map in RESP3, and a list
// of pairs in RESP2.
func startStreams(out *resp.Writer, n int) {
	if out.Protocol == resp.RESP3 {
		out.Map(n)
	} else {
		out.Array(n)
	}
}

func startStream(out *resp.Writer, key []byte) {
	if out.Protocol != resp.RESP3 {
		out.Array(2)
	}
	out.Bulk(key)
}

// readPosition returns the ID after which XREAD reads s, which may be nil.
func readPosition(s *stream, arg []byte) (entryID, error) {
	switch string(arg) {
	case ">":
		return entryID{}, command.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case "$":
		if s != nil {
			return s.lastGenerated, nil
		}
	case "+":
		if s != nil && s.live.entries > 0 {
			return s.top().previous(), nil
		}
	default:
		return parseID(arg, 0)
	}
	return entryID{}, nil
}

func xread(c *command.Call) error {
	r, err := parseRead(c, false)
	if err != nil {
		return err
	}
	positions, counts, answering := make([]entryID, len(r.keys)), make([]int64, len(r.keys)), 0
	for i, key := range r.keys {
		s, err := find(c, key)
		if err != nil {
			return err
		}
		if positions[i], err = readPosition(s, r.ids[i]); err != nil {
			return err
		}
		if s != nil {
			counts[i] = atMost(r.count, s.count(after(positions[i])))
		}
		if counts[i] > 0 {
			answering++
		}
	}
	if answering == 0 {
		// Resolving $ once leaves no gap, however often the read is repeated.
		again := slices.Clone(c.Args[:len(c.Args)-len(r.ids)])
		for _, id := range positions {
			again = append(again, id.appendText(nil))
		}
		r.nothing(c, again)
		return nil
	}
	startStreams(c.Out, answering)
	for i, key := range r.keys {
		if counts[i] > 0 && !c.Out.Failed() {
			s, _ := find(c, key)
			startStream(c.Out, key)
			s.writeEntries(c.Out, counts[i], s.ascending(after(positions[i])))
		}
	}
	return nil
}
