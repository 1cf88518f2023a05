package stream

import "quorill/fsm/command"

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
	minID       entryID
	approximate bool
	limit       int64
	hasLimit    bool
	policy      refPolicy
}

// parse reads the option that args start with, and returns how many it took:
// none if it is not about trimming.
func (o *trimOptions) parse(args [][]byte) (taken int, err error) {
	if o.policy.parse(args[0]) {
		return 1, nil
	} else if len(args) < 2 {
		return 0, nil
	}
	if command.Is(args[0], "limit") {
		o.hasLimit = true
		if o.limit, err = command.Int(args[1]); err == nil && o.limit < 0 {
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
		taken, o.approximate = 3, mark == "~"
	}
	if !byLength {
		o.strategy = trimToID
		o.minID, err = parseID(args[taken-1], 0)
		return taken, err
	}
	o.strategy = trimToLength
	if o.maxLength, err = command.Int(args[taken-1]); err == nil && o.maxLength < 0 {
		err = command.Error("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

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
func (o *trimOptions) excess(s *stream, adding int64) (n int64) {
	switch o.strategy {
	case noTrim:
	case trimToLength:
		n = max(0, s.live.entries+adding-o.maxLength)
	case trimToID:
		n = s.live.entries - s.from(o.minID).entries
	}
	return atMost(o.limit, n)
}

// reach returns the IDs that a trim of n entries passes, with those deleted earlier.
func (o *trimOptions) reach(s *stream, n int64) span {
	ids := everything()
	if n < s.live.entries {
		ids.last = s.nth(n).previous()
	}
	if o.strategy == trimToID {
		ids.last = lower(ids.last, o.minID.previous())
	}
	return ids
}

// affordable is Call.Affords for the trim that follows the adding of so many entries.
func (o *trimOptions) affordable(c *command.Call, s *stream, adding int64) (bool, error) {
	if o.policy < deleteRefs || s.groups == 0 {
		return true, nil
	}
	// A new entry below MINID is trimmed too, but then so are all the others.
	n := o.excess(s, adding)
	if n == 0 && (o.strategy != trimToID || !s.lastGenerated.less(o.minID)) {
		return true, nil
	}
	groups := s.groupSet()
	if o.policy == onlyAcked {
		return !c.Yields(min(command.WorkBudget, min(n, s.live.entries)+groups.pendingCount())), nil
	}
	return c.Affords(groups.pendingIn(o.reach(s, n), command.WorkBudget+1), "too many of the entries are pending, so trim in smaller steps")
}

func (o *trimOptions) apply(c *command.Call, s *stream) (removed int64) {
	switch removed = o.excess(s, 0); {
	case removed == 0 || o.policy < deleteRefs || s.groups == 0:
	case o.policy == onlyAcked:
		return o.trimAcked(c, s, removed)
	default:
		groups := s.groupSet()
		groups.release(o.reach(s, removed))
		groups.save()
	}
	s.trimOldest(removed)
	return removed
}

// trimAcked removes up to n entries that every group is done with. Those before the
// first pending one cost nothing; of the others it looks at a budget's worth.
func (o *trimOptions) trimAcked(c *command.Call, s *stream, n int64) (removed int64) {
	groups, ids := s.groupSet(), everything()
	if o.strategy == trimToID {
		ids.last = o.minID.previous()
	}
	free := ids
	for _, g := range groups {
		ids.last = lower(ids.last, g.lastDelivered)
		if free.last = lower(free.last, ids.last); g.pending.count > 0 {
			free.last = lower(free.last, g.pending.lowest.previous())
		}
	}
	removed = min(n, s.count(free))
	s.trimOldest(removed)
	var acked []entryID
	for e := range s.ascending(ids) {
		if removed == n || c.Work >= command.WorkBudget {
			break
		}
		if c.Work += s.groups; !groups.need(e.id) {
			acked, removed = append(acked, e.id), removed+1
		}
	}
	s.trimEach(acked)
	return removed
}

func parseTrim(args [][]byte) (o trimOptions, err error) {
	for len(args) > 0 {
		taken, err := o.parse(args)
		if err != nil {
			return o, err
		} else if taken == 0 {
			return o, command.ErrSyntax
		}
		args = args[taken:]
	}
	return o, o.check(true)
}

func xtrim(c *command.Call) error {
	o, err := parseTrim(c.Args[2:])
	if err != nil {
		return err
	}
	if err := c.Needs(command.FirstRelease); err != nil && o.policy != unstated {
		return err
	}
	s, err := find(c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	if ok, err := o.affordable(c, s, 0); !ok {
		return err
	}
	removed := o.apply(c, s)
	s.saveRemoval(c, removed)
	c.Out.Int(removed)
	return nil
}
