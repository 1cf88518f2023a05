package stream

import (
	"math/bits"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

type trimStrategy uint8

const (
	noTrim trimStrategy = iota
	trimToLength
	trimToID
)

// trimOptions are shared by XADD and XTRIM. An exact trim is as cheap here as
// any, so ~ does no more than allow LIMIT.
type trimOptions struct {
	strategy    trimStrategy
	maxLength   int64
	minID       paged.ID
	approximate bool
	limit       int64
	hasLimit    bool
	refs        refOption
	// followsAdd is set for the trim of an XADD.
	followsAdd bool
}

// parse reads the option that args start with, and returns how many it took:
// none if it is not about trimming.
func (o *trimOptions) parse(args [][]byte) (taken int, err error) {
	if o.refs.parse(args[0]) {
		return 1, nil
	}
	if len(args) < 2 {
		return 0, nil
	}
	if command.Is(args[0], "limit") {
		o.hasLimit = true
		o.limit, err = command.Int(args[1])
		if err == nil && o.limit < 0 {
			err = command.Error("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	}
	byLength := command.Is(args[0], "maxlen")
	if !byLength && !command.Is(args[0], "minid") {
		return 0, nil
	}
	if o.strategy != noTrim {
		return 0, command.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	taken = 2
	if mark := string(args[1]); len(args) > 2 && (mark == "~" || mark == "=") {
		taken = 3
		o.approximate = mark == "~"
	}
	if !byLength {
		o.strategy = trimToID
		o.minID, err = ParseID(args[taken-1], 0)
		return taken, err
	}
	o.strategy = trimToLength
	o.maxLength, err = command.Int(args[taken-1])
	if err == nil && o.maxLength < 0 {
		err = command.Error("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

// check refuses options that do not go together.
func (o *trimOptions) check(needStrategy bool) error {
	switch {
	case o.limit != 0 && o.strategy == noTrim:
		return command.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case needStrategy && o.strategy == noTrim:
		return command.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.hasLimit && !o.approximate:
		return command.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	}
	return nil
}

// excess returns how many entries are to go, once so many more have been added.
func (o *trimOptions) excess(s *Stream, adding int64) (n int64) {
	switch o.strategy {
	case noTrim:
	case trimToLength:
		n = max(0, s.Entries.Len()+adding-o.maxLength)
	case trimToID:
		n = s.Entries.Rank(o.minID)
	}
	return atMost(o.limit, n)
}

// reach returns the IDs that a trim of n entries covers, including those of entries deleted earlier,
// which may still be pending.
func (o *trimOptions) reach(s *Stream, n int64) paged.Span {
	ids := paged.All()
	if n < s.Entries.Len() {
		ids.Last = s.Entries.AtRank(n).Previous()
	}
	if o.strategy == trimToID {
		ids.Last = paged.Lower(ids.Last, o.minID.Previous())
	}
	return ids
}

// affordable is command.Call.TryReserveWork for the trim that follows the adding of so many entries.
func (o *trimOptions) affordable(c *command.Call, s *Stream, adding int64) (bool, error) {
	if o.refs < deleteRefs || s.GroupCount == 0 {
		return true, nil
	}
	// A new entry below MINID is trimmed too, but then so are all the others.
	n := o.excess(s, adding)
	if n == 0 && (o.strategy != trimToID || !s.Entries.Last().Less(o.minID)) {
		return true, nil
	}
	groups := s.GroupSet()
	if o.refs == onlyAcked {
		return !c.YieldIfOver(min(command.WorkBudget, min(n, s.Entries.Len())+groups.unfinishedCount())), nil
	}
	pending := groups.pendingIn(o.reach(s, n), command.WorkBudget+1)
	return c.TryReserveWork(pending, "too many of the entries are pending, so trim in smaller steps")
}

// apply trims the stream. The caller saves it.
func (o *trimOptions) apply(c *command.Call, s *Stream) (removed int64) {
	removed = o.excess(s, 0)
	switch {
	case removed == 0 || o.refs < deleteRefs || s.GroupCount == 0:
	case o.refs == onlyAcked:
		return o.trimAcked(c, s, removed)
	default:
		groups := s.GroupSet()
		groups.finishAll(o.reach(s, removed))
		groups.save()
	}
	s.Entries.TrimOldest(removed)
	return removed
}

// trimAcked removes up to n entries that every group is done with. Those before the
// first pending one cost nothing; of the others it looks at a budget's worth.
func (o *trimOptions) trimAcked(c *command.Call, s *Stream, n int64) (removed int64) {
	groups := s.GroupSet()
	ids := paged.All()
	if o.strategy == trimToID {
		ids.Last = o.minID.Previous()
	}
	free := ids
	for _, g := range groups {
		ids.Last = paged.Lower(ids.Last, g.LastDelivered)
		free.Last = paged.Lower(free.Last, ids.Last)
		if g.Pending.Len() > 0 {
			free.Last = paged.Lower(free.Last, g.Pending.Lowest().Previous())
		}
		if g.heldCount() > 0 {
			beforeHeld := g.Policy.OldestHeld().Previous()
			free.Last = paged.Lower(free.Last, beforeHeld)
			if !o.scansBacklog(g) {
				ids.Last = paged.Lower(ids.Last, beforeHeld)
			}
		}
	}
	removed = min(n, s.Entries.Count(free))
	s.Entries.TrimOldest(removed)
	var acked []paged.ID
	for e := range s.Entries.Ascending(ids) {
		if removed == n || c.Work >= command.WorkBudget {
			break
		}
		c.Work += s.GroupCount
		if !groups.Need(e.ID) {
			acked = append(acked, e.ID)
			removed++
		}
	}
	s.Entries.RemoveEach(acked)
	return removed
}

// scansBacklog reports whether trimAcked looks for finished entries among those that a group holds back.
// The longer the backlog, the fewer XADDs do, so that their average cost does not grow with it.
func (o *trimOptions) scansBacklog(g *Group) bool {
	const heldPerAdd = 64
	addsPerScan := int64(1) << bits.Len64(uint64(g.heldCount()/heldPerAdd))
	return !o.followsAdd || g.Stream.Entries.Appended()%addsPerScan == 0
}

func parseTrim(args [][]byte) (o trimOptions, err error) {
	for len(args) > 0 {
		taken, err := o.parse(args)
		if err != nil {
			return o, err
		}
		if taken == 0 {
			return o, command.ErrSyntax
		}
		args = args[taken:]
	}
	return o, o.check(true)
}

func xtrim(l Layer, c *command.Call) error {
	o, err := parseTrim(c.Args[2:])
	if err != nil {
		return err
	}
	if err := c.Needs(command.FirstRelease); err != nil && o.refs != unstated {
		return err
	}
	s, err := Find(l, c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	if ok, err := o.affordable(c, s, 0); !ok {
		return err
	}
	removed := o.apply(c, s)
	s.SaveRemoval(removed)
	c.Out.Int(removed)
	return nil
}
