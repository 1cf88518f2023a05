package set

import (
	"cmp"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/paged"
)

// An operation combines sets. Its result is computed as it is walked, so it holds only a page or so of
// each input, however large they are.
type operation func(m *meter.Meter, in inputs) members

// maxHeldBytes bounds what an operation holds of all its inputs together. It allows two thousand large
// sets, or many more small ones.
const maxHeldBytes = 64 << 20

// inputs are the sets that a command names.
type inputs struct {
	// first is the set of the first key. others has the rest, each once, without those that are missing.
	first  *paged.Dict
	others []*paged.Dict
	// hasMissing is set if any key is missing, and repeatsFirst if the first is named again.
	hasMissing, repeatsFirst bool
}

func (in inputs) all() []*paged.Dict { return slices.Concat([]*paged.Dict{in.first}, in.others) }

func findInputs(c *command.Call, names [][]byte) (in inputs, err error) {
	heldBytes := int64(0)
	opened := map[string]*paged.Dict{}
	for i, name := range names {
		if d := opened[string(name)]; d != nil {
			in.repeatsFirst = in.repeatsFirst || d == in.first
			continue
		}
		s, err := find(c, name)
		if err != nil {
			return in, err
		}
		if i == 0 {
			in.first = s.Dict
		}
		if !s.Exists() {
			in.hasMissing = true
			continue
		}
		if i > 0 {
			in.others = append(in.others, s.Dict)
		}
		opened[string(name)] = s.Dict
		heldBytes += s.HeldBytes()
		if heldBytes > maxHeldBytes {
			return in, command.Limitf("ERR combining these sets would take more than the limit of %d bytes of memory; "+
				"name fewer keys", maxHeldBytes)
		}
	}
	return in, nil
}

func none(func(paged.Text) bool) {}

// merged yields the members of the sets that keep accepts.
func merged(m *meter.Meter, sets []*paged.Dict, keep func(paged.MergedName) bool) members {
	return func(yield func(paged.Text) bool) {
		for member := range paged.Merge(m, sets) {
			if keep(member) && !yield(member.Name) {
				return
			}
		}
	}
}

// probed yields the members of d that all the others have, or if isWanted is false, that none has.
func probed(d *paged.Dict, others []*paged.Dict, isWanted bool) members {
	return func(yield func(paged.Text) bool) {
		for member := range membersOf(d) {
			name := member.Bytes()
			fails := slices.ContainsFunc(others, func(other *paged.Dict) bool { return other.Has(name) != isWanted })
			if !fails && !yield(member) {
				return
			}
		}
	}
}

func union(m *meter.Meter, in inputs) members {
	if len(in.others) == 0 {
		return membersOf(in.first)
	}
	return merged(m, in.all(), func(paged.MergedName) bool { return true })
}

// intersection looks up each member of the smallest set, so it does not read all of the larger ones.
func intersection(_ *meter.Meter, in inputs) members {
	if in.hasMissing {
		return none
	}
	sets := in.all()
	slices.SortStableFunc(sets, func(a, b *paged.Dict) int { return cmp.Compare(a.Len(), b.Len()) })
	return probed(sets[0], sets[1:], true)
}

// difference either looks up each member of the first set in all the others, or reads them all once,
// whichever is less work.
func difference(m *meter.Meter, in inputs) members {
	if in.repeatsFirst {
		return none
	}
	mergedMembers := in.first.Len()
	for _, other := range in.others {
		mergedMembers += other.Len()
	}
	if in.first.Len()*int64(len(in.others)) <= mergedMembers {
		return probed(in.first, in.others, false)
	}
	return merged(m, in.all(), func(member paged.MergedName) bool { return member.First == 0 && member.Count == 1 })
}

// replyWith returns the handler of SUNION, SINTER or SDIFF.
func replyWith(combine operation) command.Handler {
	return func(c *command.Call) error {
		in, err := findInputs(c, c.Args[1:])
		if err != nil {
			return err
		}
		writeSet(c, combine(c.Tx.Meter, in))
		return nil
	}
}

// storing returns the handler of SUNIONSTORE, SINTERSTORE or SDIFFSTORE.
func (cmd commands) storing(combine operation) command.Handler {
	return func(c *command.Call) error {
		name := c.Args[1]
		if err := command.CheckName("key", name); err != nil {
			return err
		}
		in, err := findInputs(c, c.Args[2:])
		if err != nil {
			return err
		}
		cmd.Replace(c, name, func() {
			result, _ := find(c, name) // there is no such key now, so none of the wrong type
			for member := range combine(c.Tx.Meter, in) {
				result.Put(member.Bytes(), nil)
			}
			result.Save()
			c.Out.Int(result.Len())
		})
		return nil
	}
}

func sintercard(c *command.Call) error {
	keyCount, err := command.IntFrom(c.Args[1], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return err
	}
	rest := c.Args[2:]
	if keyCount > int64(len(rest)) {
		return command.Error("ERR Number of keys can't be greater than number of args")
	}
	limit := int64(0)
	for option := range slices.Chunk(rest[keyCount:], 2) {
		if len(option) < 2 || !command.Is(option[0], "limit") {
			return command.ErrSyntax
		}
		limit, err = command.IntFrom(option[1], 0, "ERR LIMIT can't be negative")
		if err != nil {
			return err
		}
	}
	in, err := findInputs(c, rest[:keyCount])
	if err != nil {
		return err
	}
	count := int64(0)
	for range intersection(c.Tx.Meter, in) {
		count++
		if count == limit {
			break
		}
	}
	c.Out.Int(count)
	return nil
}
