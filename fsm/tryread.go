package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// A pipeline that alternates writes with range reads, such as HGETALL, would need a commit for each
// write if the reads had to run outside the log. Most such replies are short, but only running the
// read can tell. So it is tried in the log, and yields if it proves long. Its node then runs it as an
// ordinary read.

// maxTriedReplyBytes is the longest reply that a tried read gives.
const maxTriedReplyBytes = 4 << 10

// CanTryRead reports whether a command is a range read whose work is in proportion to its reply.
func CanTryRead(spec *command.Spec) bool {
	switch spec.Name {
	case "hgetall", "hkeys", "hvals", "smembers", "lindex", "lrange", "xrange", "xrevrange",
		"zrange", "zrevrange", "zrangebyscore", "zrevrangebyscore":
		return true
	default:
		return false
	}
}

// TryRead wraps a read that passes CanTryRead. The result must not be the first command of a request,
// which its origin would send again for as long as it yields.
func TryRead(args [][]byte) [][]byte { return append(internal(tryReadName), args...) }

// LeadingTriedRead returns the read inside the first command, if that came from TryRead.
func (c Commands) LeadingTriedRead() (read Commands, found bool) {
	first := wire.NewReader(c.Encoded)
	if first.Count() == 0 || string(first.Bytes()) != tryReadName {
		return Commands{}, false
	}
	read = Commands{DB: c.DB, Protocol: c.Protocol}
	read.Add(wire.NewReader(c.Encoded).List(nil)[1:])
	return read, true
}

// tryRead is the handler of what TryRead returns. It yields in place of an error too, so that no limit
// of the log refuses what an ordinary read would answer.
func (x *executor) tryRead(c *command.Call) error {
	c.Args = c.Args[1:]
	x.allowance.yieldsIfLong = true
	spec, err := x.prepare(c)
	if spec == nil {
		return err
	}
	mark := c.Reply.Mark()
	reader := rangeReader{roomBytes: maxTriedReplyBytes}
	fitted, err := reader.run(spec, c)
	if !fitted || err != nil {
		c.Reply.Rewind(mark)
		c.Yielded = true
	}
	return nil
}
