package zset

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
	"quorill/fsm/paged"
)

const (
	// maxResultBytes limits the memory of a command that has to gather members before it can sort or
	// store them. Each member counts as its name and memberOverheadBytes.
	maxResultBytes      = 64 << 20
	memberOverheadBytes = 64
	// gatherWork is charged for each member that is gathered, or looked up among those.
	gatherWork = 3 * meter.Step
)

// A member is a name with its score, in memory.
type member struct {
	name  string
	score float64
}

// A result is members that are gathered in memory. Whoever adds to it stops once it isTooLarge.
type result struct {
	meter     *meter.Meter
	members   []member
	heldBytes int
	// probeBytes is what probes have gathered to save time. It has a bound of its own, and fails no command.
	probeBytes int64
}

func newResult(c *command.Call) *result { return &result{meter: c.Tx.Meter} }

// hold counts memory that the command keeps until it ends.
func (r *result) hold(sizeBytes int) {
	r.meter.Charge(gatherWork + sizeBytes/meter.ReadBytesPerUnit)
	r.heldBytes += sizeBytes + memberOverheadBytes
}

func (r *result) isTooLarge() bool { return r.heldBytes > maxResultBytes }

func (r *result) check() error {
	if r.isTooLarge() {
		return command.Limitf("ERR this command would hold more than the limit of %d bytes of members in memory; "+
			"use smaller sets", maxResultBytes)
	}
	return nil
}

func (r *result) add(name []byte, score float64) {
	r.hold(len(name))
	r.members = append(r.members, member{string(name), score})
}

func (r *result) addSpan(z *zset, s span) {
	z.each(s, upwards, func(it paged.Item) bool {
		r.add(it.Name.Bytes(), ScoreOf(it.Order))
		return !r.isTooLarge()
	})
}

func (r *result) sort() {
	const comparisonsPerUnit = 2
	r.meter.Charge(len(r.members) * bits.Len(uint(len(r.members))) / comparisonsPerUnit)
	slices.SortFunc(r.members, func(a, b member) int {
		if order := cmp.Compare(a.score, b.score); order != 0 {
			return order
		}
		return strings.Compare(a.name, b.name)
	})
}

func (r *result) write(c *command.Call, l layout) {
	l.writeHeader(c, int64(len(r.members)))
	for _, m := range r.members {
		if c.Out.Failed() {
			return
		}
		l.writeMember(c, m.score, func() { c.Out.String(m.name) })
	}
}

// store puts a sorted result in the place of whatever the named key holds. It returns the new value, whose
// type is None if the result is empty.
func (cmd commands) store(c *command.Call, name []byte, r *result) keyspace.Value {
	if old := keyspace.Of(c).Lookup(name); old.Type != keyspace.None {
		cmd.types.Delete(c, name, old)
	}
	if len(r.members) == 0 {
		return keyspace.Value{}
	}
	z := create(c, name)
	z.Fill(len(r.members), func(rank int) ([]byte, uint64) {
		return []byte(r.members[rank].name), orderOf(r.members[rank].score)
	})
	z.save(c)
	c.Signal(name)
	return z.value
}

// storeAndReply ends a command whose destination is c.Args[1].
func (cmd commands) storeAndReply(c *command.Call, r *result) error {
	if err := cmp.Or(r.check(), command.CheckName("key", c.Args[1])); err != nil {
		return err
	}
	cmd.store(c, c.Args[1], r)
	c.Out.Int(int64(len(r.members)))
	return nil
}
