package zset

import (
	"math"

	"quorill/fsm/command"
)

const errNaN command.Error = "ERR resulting score is not a number (NaN)"

// An addition is a ZADD or a ZINCRBY.
type addition struct {
	onlyNew, onlyOld        bool // NX and XX
	onlyGreater, onlyLesser bool // GT and LT
	countsChanged           bool // CH
	increments              bool // INCR
	// pairs has each score followed by its member, and scores has the scores again as numbers.
	pairs  [][]byte
	scores []float64
}

// option returns the field that an argument sets, or nil if it is no option.
func (a *addition) option(arg []byte) *bool {
	switch {
	case command.Is(arg, "nx"):
		return &a.onlyNew
	case command.Is(arg, "xx"):
		return &a.onlyOld
	case command.Is(arg, "gt"):
		return &a.onlyGreater
	case command.Is(arg, "lt"):
		return &a.onlyLesser
	case command.Is(arg, "ch"):
		return &a.countsChanged
	case command.Is(arg, "incr"):
		return &a.increments
	}
	return nil
}

// parseOptions reads the options of a command, and leaves the rest of it in a.pairs.
func (a *addition) parseOptions(args [][]byte) {
	for a.pairs = args[2:]; len(a.pairs) > 0; a.pairs = a.pairs[1:] {
		option := a.option(a.pairs[0])
		if option == nil {
			return
		}
		*option = true
	}
}

// addsNoMember reports whether a ZADD has the option XX. Workers extend their leases so, also on a short disk.
func addsNoMember(args [][]byte) bool {
	var a addition
	a.parseOptions(args)
	return a.onlyOld
}

func parseAddition(c *command.Call) (a addition, err error) {
	a.increments = command.Is(c.Args[0], "zincrby")
	a.parseOptions(c.Args)
	switch {
	case len(a.pairs) == 0 || len(a.pairs)%2 != 0:
		return a, command.ErrSyntax
	case a.onlyNew && a.onlyOld:
		return a, command.Error("ERR XX and NX options at the same time are not compatible")
	case a.onlyNew && (a.onlyGreater || a.onlyLesser), a.onlyGreater && a.onlyLesser:
		return a, command.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case a.increments && len(a.pairs) > 2:
		return a, command.Error("ERR INCR option supports a single increment-element pair")
	}
	a.scores = make([]float64, len(a.pairs)/2)
	for i := range a.scores {
		a.scores[i], err = c.FloatOr(a.pairs[2*i], command.ErrNotFloat)
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// An update is what an addition does to one member.
type update struct {
	name []byte
	// oldOrder is set if the member exists.
	exists   bool
	oldOrder uint64
	// score is the new one. It is NaN if an increment adds one infinity to the other.
	score float64
	// isAllowed is false if an option rules the update out.
	isAllowed bool
}

func (u *update) changesSet() bool {
	return u.isAllowed && (!u.exists || orderOf(u.score) != u.oldOrder)
}

// plan returns the update for the pair at an index.
func (a *addition) plan(z *zset, at int) update {
	u := update{name: a.pairs[2*at+1], score: a.scores[at]}
	u.oldOrder, u.exists = z.OrderOf(u.name)
	switch {
	case !u.exists:
		u.isAllowed = !a.onlyOld
	case !a.onlyNew:
		old := ScoreOf(u.oldOrder)
		if a.increments {
			u.score += old
		}
		u.isAllowed = (!a.onlyGreater || u.score > old) && (!a.onlyLesser || u.score < old)
	}
	return u
}

// zadd is ZADD or ZINCRBY.
func zadd(c *command.Call) error {
	a, err := parseAddition(c)
	if err != nil {
		return err
	}
	name := c.Args[1]
	z, err := find(c, name)
	switch {
	case err != nil:
		return err
	case z == nil && a.onlyOld:
		a.reply(c, 0, update{})
		return nil
	case z == nil:
		if err := command.CheckName("key", name); err != nil {
			return err
		}
		z = create(c, name)
	}

	var u update
	var added, moved int64
	for at := range a.scores {
		u = a.plan(z, at)
		switch {
		case math.IsNaN(u.score):
			return errNaN // an increment has one member, so nothing has changed
		case !u.changesSet():
		case u.exists:
			z.Move(u.name, u.oldOrder, orderOf(u.score))
			moved++
		default:
			z.Add(u.name, orderOf(u.score))
			added++
		}
	}
	if added+moved > 0 {
		z.save(c)
		c.Signal(name)
	}
	if a.countsChanged {
		added += moved
	}
	a.reply(c, added, u)
	return nil
}

func (a *addition) reply(c *command.Call, count int64, last update) {
	switch {
	case !a.increments:
		c.Out.Int(count)
	case last.isAllowed:
		c.Out.Double(last.score)
	default:
		c.Out.Null()
	}
}
