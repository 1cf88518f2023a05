package stream

import (
	"cmp"
	"slices"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/paged"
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

// repeatedCount marks an XREAD that has waited and is being run again: the read starts with a COUNT of
// this value. A negative count means nothing else, so a leader on any release accepts the command.
const repeatedCount = "-9223372036854775808"

func isRepeated(c *command.Call) bool {
	return !c.InTransaction && command.Is(c.Args[1], "count") && string(c.Args[2]) == repeatedCount
}

// repeatedRead returns the XREAD to run after a wait. Resolving $ only once, to the given positions,
// leaves no gap however often the read is repeated.
func repeatedRead(c *command.Call, positions []paged.ID) [][]byte {
	again := slices.Clone(c.Args[:len(c.Args)-len(positions)])
	if !isRepeated(c) {
		again = slices.Insert(again, 1, []byte("COUNT"), []byte(repeatedCount))
	}
	for _, id := range positions {
		again = append(again, AppendID(nil, id))
	}
	return again
}

func parseRead(c *command.Call, grouped bool) (r readRequest, err error) {
	hasGroup := false
	args := c.Args[1:]
	for r.keys == nil {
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
			r.keys = args[1 : 1+len(args)/2]
			r.ids = args[1+len(args)/2:]
		case len(args) > 2 && command.Is(args[0], "group"):
			taken = 3
			hasGroup = true
			r.group = args[1]
			r.consumer = args[2]
			err = groupOnly("GROUP", grouped)
		case len(args) > 1 && command.Is(args[0], "claim"):
			err = r.parseClaim(c, args[1], grouped)
		case len(args) > 0 && command.Is(args[0], "noack"):
			taken = 1
			r.noAck = true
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
	r.minIdleMillis, err = command.IntOr(arg, "ERR min-idle-time is not an integer or out of range")
	if r.minIdleMillis < 0 {
		err = command.Error("ERR min-idle-time must be a positive integer")
	}
	return cmp.Or(groupOnly("CLAIM", grouped), err, c.Needs(command.FirstRelease))
}

// lane returns the read's command.Wait.Lane. It is the same for reads that can take the same entries,
// and differs from that of any list command.
func (r *readRequest) lane(c *command.Call) string {
	switch {
	case beforeFirstRelease(c):
		return string(r.group)
	case r.claims:
		return strconv.FormatInt(r.minIdleMillis, 10) + ">" + string(r.group)
	default:
		return ">" + string(r.group)
	}
}

func unbalanced(grouped bool) error {
	if grouped {
		return command.Error("ERR Unbalanced 'xreadgroup' list of streams: " +
			"for each stream key an ID or '>' must be specified.")
	}
	return command.Error("ERR Unbalanced 'xread' list of streams: " +
		"for each stream key an ID, '+', or '$' must be specified.")
}

func groupOnly(option string, grouped bool) error {
	if grouped {
		return nil
	}
	return command.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
}

// replyOrWait ends a read that found no entries. If it blocks, it will be run with the arguments again.
func (r *readRequest) replyOrWait(c *command.Call, again [][]byte) {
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
func readPosition(s *Stream, arg []byte) (paged.ID, error) {
	switch string(arg) {
	case ">":
		return paged.ID{}, command.Error("ERR The > ID can be specified only when calling XREADGROUP " +
			"using the GROUP <group> <consumer> option.")
	case "$":
		if s != nil {
			return s.Entries.Last(), nil
		}
	case "+":
		if s != nil && s.Entries.Len() > 0 {
			return s.newestID().Previous(), nil
		}
	default:
		return ParseID(arg, 0)
	}
	return paged.ID{}, nil
}

func xread(l Layer, c *command.Call) error {
	r, err := parseRead(c, false)
	if err != nil {
		return err
	}
	positions := make([]paged.ID, len(r.keys))
	counts := make([]int64, len(r.keys))
	answering := 0
	// As in Redis, a read that has waited minds a key of another type only once it has entries to give.
	hasWaited := r.blocks && isRepeated(c)
	var wrongType error
	for i, key := range r.keys {
		s, err := Find(l, c, key)
		if err != nil && !hasWaited {
			return err
		}
		wrongType = cmp.Or(wrongType, err)
		positions[i], err = readPosition(s, r.ids[i])
		if err != nil {
			return err
		}
		if s != nil {
			counts[i] = atMost(r.count, s.Entries.Count(paged.After(positions[i])))
		}
		if counts[i] > 0 {
			answering++
		}
	}
	if answering == 0 {
		r.replyOrWait(c, repeatedRead(c, positions))
		return nil
	}
	if wrongType != nil {
		return wrongType
	}
	startStreams(c.Out, answering)
	for i, key := range r.keys {
		if counts[i] > 0 && !c.Out.Failed() {
			s, _ := Find(l, c, key)
			startStream(c.Out, key)
			s.writeEntries(c.Out, counts[i], s.Entries.Ascending(paged.After(positions[i])))
		}
	}
	return nil
}
