package stream

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// saveRemoval ends a command "key ..." that removed so many entries.
func (s *stream) saveRemoval(c *command.Call, removed int64) {
	if removed > 0 {
		s.reconsider()
		keyspace.Touch(c, c.Args[1])
	}
	s.save()
}

func xdel(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if s == nil {
		return zeroUnless(c, err)
	}
	ids, err := parseIDs(c.Args[2:])
	if err != nil {
		return err
	}
	if ok, err := affordsIDs(c, inOrder(c, ids), s); !ok {
		return err
	}
	before, r := s.live.entries, remover{stream: s}
	for _, id := range ids {
		r.remove(id)
	}
	r.finish()
	s.saveRemoval(c, before-s.live.entries)
	c.Out.Int(before - s.live.entries)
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
	policy refPolicy
	ids    [][]byte
}

func parseDeletion(args [][]byte) (d deletion, err error) {
	for len(args) > 0 {
		switch {
		case d.policy.parse(args[0]):
			args = args[1:]
		case len(args) > 1 && command.Is(args[0], "ids"):
			if d.ids, args, err = cutIDs(args[1:], "ERR Number of IDs must be a positive integer",
				"ERR The `numids` parameter must match the number of arguments"); err != nil {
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
	} else if n >= int64(len(args)) {
		return nil, nil, tooFew
	}
	return args[1 : 1+n], args[1+n:], nil
}

func (d deletion) findsNothing(c *command.Call) error {
	c.Out.Array(len(d.ids))
	for range d.ids {
		c.Out.Int(idNotFound)
	}
	return nil
}

// run deletes from s, after acknowledging for acker unless that is nil.
func (d deletion) run(c *command.Call, s *stream, acker *group) error {
	asked, err := parseIDs(d.ids)
	if err != nil {
		return err
	}
	ids, runs := inOrder(c, slices.Clone(asked)), []paged{s}
	if acker != nil {
		runs = append(runs, &acker.pending)
	}
	if ok, err := affordsIDs(c, ids, runs...); !ok {
		return err
	}
	var groups groupSet
	if d.policy >= deleteRefs {
		if ok, err := c.Affords(int64(len(ids))*s.groups, "give fewer IDs, as each counts once for every group"); !ok {
			return err
		}
		groups = s.groupSet()
		if ok, err := groups.affordsIDs(c, ids); !ok {
			return err
		}
	}
	groups, before, r := groups.with(acker), s.live.entries, remover{stream: s}
	verdicts := make([]int64, len(ids))
	for _, at := range positionsInOrder(c, asked) {
		id := asked[at]
		if verdicts[at] = idNotFound; acker != nil && !acker.ack(id) {
			continue
		}
		if d.policy == deleteRefs {
			groups.release(span{id, id})
		}
		if d.policy == onlyAcked && groups.need(id) {
			verdicts[at] = idStillNeeded
		} else if r.remove(id) || acker != nil {
			verdicts[at] = idDeleted
		}
	}
	r.finish()
	c.Out.Array(len(ids))
	for _, verdict := range verdicts {
		c.Out.Int(verdict)
	}
	groups.save()
	s.saveRemoval(c, before-s.live.entries)
	return nil
}

func xdelex(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	switch d, err := parseDeletion(c.Args[2:]); {
	case err != nil:
		return err
	case s == nil:
		return d.findsNothing(c)
	default:
		return d.run(c, s, nil)
	}
}

func xackdel(c *command.Call) error {
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	d, err := parseDeletion(c.Args[3:])
	switch g := s.group(c.Args[2]); {
	case err != nil:
		return err
	case g == nil:
		return d.findsNothing(c)
	default:
		return d.run(c, s, g)
	}
}
