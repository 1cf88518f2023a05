package stream

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

func xdel(l Layer, c *command.Call) error {
	s, err := Find(l, c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	ids, err := parseIDs(c.Args[2:])
	if err != nil {
		return err
	}
	sortIDs(c, ids)
	if ok, err := affordsIDs(c, ids, &s.Entries); !ok {
		return err
	}
	before := s.Entries.Len()
	r := remover{stream: s}
	for _, id := range ids {
		r.remove(id)
	}
	r.finish()
	s.SaveRemoval(before - s.Entries.Len())
	c.Out.Int(before - s.Entries.Len())
	return nil
}

// What XDELEX and XACKDEL say of each ID.
const (
	idNotFound    = -1
	idDeleted     = 1
	idStillNeeded = 2
)

// A deletion is the options of XDELEX and XACKDEL.
type deletion struct {
	refs refOption
	ids  [][]byte
}

func parseDeletion(args [][]byte) (d deletion, err error) {
	for len(args) > 0 {
		switch {
		case d.refs.parse(args[0]):
			args = args[1:]
		case len(args) > 1 && command.Is(args[0], "ids"):
			d.ids, args, err = cutIDs(args[1:], "ERR Number of IDs must be a positive integer",
				"ERR The `numids` parameter must match the number of arguments")
			if err != nil {
				return d, err
			}
		default:
			return d, command.ErrSyntax
		}
	}
	if d.ids == nil {
		err = command.Error("ERR IDS option is required")
	}
	return d, err
}

// cutIDs splits "count id [id ...]" from what follows.
func cutIDs(args [][]byte, badCount, tooFew command.Error) (ids, rest [][]byte, err error) {
	n, err := command.IntFrom(args[0], 1, badCount)
	if err != nil {
		return nil, nil, err
	}
	if n >= int64(len(args)) {
		return nil, nil, tooFew
	}
	return args[1 : 1+n], args[1+n:], nil
}

// replyNotFound answers for a key or a group that does not exist.
func (d deletion) replyNotFound(c *command.Call) error {
	c.Out.Array(len(d.ids))
	for range d.ids {
		c.Out.Int(idNotFound)
	}
	return nil
}

// run deletes from s, after acknowledging for acker unless that is nil.
func (d deletion) run(c *command.Call, s *Stream, acker *Group) error {
	asked, err := parseIDs(d.ids)
	if err != nil {
		return err
	}
	ids := slices.Clone(asked)
	sortIDs(c, ids)
	containers := []container{&s.Entries}
	if acker != nil {
		containers = append(containers, &acker.Pending)
	}
	if ok, err := affordsIDs(c, ids, containers...); !ok {
		return err
	}
	var groups GroupSet
	if d.refs >= deleteRefs {
		work := int64(len(ids)) * s.GroupCount
		if ok, err := c.TryReserveWork(work, "give fewer IDs, as each counts once for every group"); !ok {
			return err
		}
		groups = s.GroupSet()
		if ok, err := affordsIDsInGroups(c, ids, groups); !ok {
			return err
		}
	}
	groups = groups.with(acker)
	before := s.Entries.Len()
	r := remover{stream: s}
	verdicts := make([]int64, len(ids))
	for _, at := range sortedPositions(c, asked) {
		id := asked[at]
		verdicts[at] = idNotFound
		if acker != nil {
			wasPending := acker.ack(id)
			if !wasPending {
				continue
			}
		}
		if d.refs == deleteRefs {
			groups.finishAll(paged.Only(id))
		}
		if d.refs == onlyAcked && groups.Need(id) {
			verdicts[at] = idStillNeeded
			continue
		}
		wasLive := r.remove(id)
		if wasLive || acker != nil {
			verdicts[at] = idDeleted
		}
	}
	r.finish()
	c.Out.Array(len(ids))
	for _, verdict := range verdicts {
		c.Out.Int(verdict)
	}
	groups.save()
	s.SaveRemoval(before - s.Entries.Len())
	return nil
}

func xdelex(l Layer, c *command.Call) error {
	s, err := Find(l, c, c.Args[1])
	if err != nil {
		return err
	}
	d, err := parseDeletion(c.Args[2:])
	switch {
	case err != nil:
		return err
	case s == nil:
		return d.replyNotFound(c)
	default:
		return d.run(c, s, nil)
	}
}

func xackdel(l Layer, c *command.Call) error {
	s, err := Find(l, c, c.Args[1])
	if err != nil {
		return err
	}
	d, err := parseDeletion(c.Args[3:])
	g := s.Group(c.Args[2])
	switch {
	case err != nil:
		return err
	case g == nil:
		return d.replyNotFound(c)
	default:
		return d.run(c, s, g)
	}
}
