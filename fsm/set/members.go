package set

import (
	"bytes"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
)

// add reports whether the member is new. One that is not leaves the set, and so its watches, as they are.
func add(s *collection.KeyedDict, member []byte) bool { return !s.Has(member) && s.Put(member, nil) }

func sadd(c *command.Call) error {
	s, err := findToAdd(c, c.Args[1])
	if err != nil {
		return err
	}
	added := int64(0)
	for _, member := range c.Args[2:] {
		if add(&s, member) {
			added++
		}
	}
	s.Save()
	c.Out.Int(added)
	return nil
}

func smove(c *command.Call) error {
	member := c.Args[3]
	source, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if !source.Exists() || bytes.Equal(c.Args[1], c.Args[2]) {
		c.Out.Bool(source.Has(member))
		return nil
	}
	destination, err := findToAdd(c, c.Args[2])
	if err != nil {
		return err
	}
	moved := source.Delete(member)
	if moved {
		add(&destination, member)
	}
	source.Save()
	destination.Save()
	c.Out.Bool(moved)
	return nil
}

func smismember(c *command.Call, s *collection.KeyedDict) error {
	c.Out.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Out.Bool(s.Has(member))
	}
	return nil
}

func smembers(c *command.Call, s *collection.KeyedDict) error {
	if s.Len() <= maxSortedMembers {
		writeSet(c, membersOf(s.Dict))
	} else {
		writeMembers(c, int(s.Len()), membersOf(s.Dict))
	}
	return nil
}

func sscan(c *command.Call) error {
	return collection.ScanDict(c, keyspace.Set, func(s *collection.KeyedDict, cursor uint64, o keyspace.ScanOptions) {
		collection.Scan(c, sortingScanner{s.Dict}, cursor, o, 1, func(it paged.Item) { collection.Write(c, it.Name) })
	})
}

func srandmember(c *command.Call) error {
	switch {
	case len(c.Args) == 2:
		return onSet(collection.WriteRandomName)(c)
	case len(c.Args) > 3:
		return command.ErrSyntax
	}
	sample, err := command.ParseSample(c.Args[2:], "")
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if err := collection.CheckSample(sample, s.Len()); err != nil {
		return err
	}
	c.Out.Array(int(sample.Len(s.Len())))
	s.WriteSample(sample, func(it paged.Item) { collection.Write(c, it.Name) })
	return nil
}

func (cmd commands) spop(c *command.Call) error {
	switch {
	case len(c.Args) == 2:
		return onSet(popOne)(c)
	case len(c.Args) > 3:
		return command.ErrSyntax
	}
	name := c.Args[1]
	count, err := command.ParsePopCount(c.Args[2])
	if err != nil {
		return err
	}
	s, err := find(c, name)
	if err != nil {
		return err
	}
	count = min(count, s.Len())
	if ok, err := c.TryReserveWork(count, "pop fewer at a time"); !ok {
		return err
	}
	if s.Exists() && count == s.Len() {
		err = smembers(c, &s)
		cmd.Delete(c, name, keyspace.Of(c).Lookup(name))
		return err
	}
	c.Out.Set(int(count))
	pop(c, &s, count)
	s.Save()
	return nil
}

func popOne(c *command.Call, s *collection.KeyedDict) error {
	if s.Exists() {
		pop(c, s, 1)
	} else {
		c.Out.Null()
	}
	return nil
}

// pop replies with so many members, and removes them. Each pick may rewrite a page of its own, so a large
// count is taken in runs of neighbours. Those have nothing in common but their hashes.
func pop(c *command.Call, s *collection.KeyedDict, count int64) {
	const maxPicks = 1024
	runLength := count/maxPicks + 1
	random := c.Random(c.Args[1], s.Len())
	var rank int64
	for i := range count {
		if i%runLength == 0 || rank == s.Len() {
			rank = random.Below(s.Len())
		}
		member := s.At(rank).Name
		collection.Write(c, member)
		s.Delete(member.Bytes())
	}
}
