package list

import "quorill/fsm/command"

// This file has the commands that address elements by index.

func llen(c *command.Call) error {
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		c.Out.Int(0)
	} else {
		c.Out.Int(l.length())
	}
	return nil
}

// parseIndex returns the position of an index, which counts from the right if it is negative.
func (l *list) parseIndex(arg []byte) (position int64, inRange bool, err error) {
	index, err := command.Int(arg)
	if err != nil {
		return 0, false, err
	}
	if index < 0 {
		index += l.length()
	}
	return l.head + index, 0 <= index && index < l.length(), nil
}

func lindex(c *command.Call) error {
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		c.Out.Null()
		return nil
	}
	position, inRange, err := l.parseIndex(c.Args[2])
	if err != nil {
		return err
	}
	if inRange {
		l.writeElements(c, left, position, 1)
	} else {
		c.Out.Null()
	}
	return nil
}

func lset(c *command.Call) error {
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		return command.ErrNoSuchKey
	}
	position, inRange, err := l.parseIndex(c.Args[2])
	if err != nil {
		return err
	}
	if !inRange {
		return command.Error("ERR index out of range")
	}
	old := l.at(position)
	l.discardBody(old)
	l.put(position, l.newElement(old.label, c.Args[3]))
	l.save(c)
	c.Out.OK()
	return nil
}

// findRange reads the arguments "key start stop". It returns the list, or nil if there is none, with
// the number of elements before that range and the number in it.
func findRange(c *command.Call) (l *list, before, count int64, err error) {
	start, err := command.Int(c.Args[2])
	if err != nil {
		return nil, 0, 0, err
	}
	stop, err := command.Int(c.Args[3])
	if err != nil {
		return nil, 0, 0, err
	}
	l, err = find(c, c.Args[1])
	if l == nil {
		return nil, 0, 0, err
	}
	if start < 0 {
		start = max(0, start+l.length())
	}
	if stop < 0 {
		stop += l.length()
	}
	stop = min(stop, l.length()-1)
	if start > stop {
		return l, 0, 0, nil
	}
	return l, start, stop - start + 1, nil
}

func lrange(c *command.Call) error {
	l, before, count, err := findRange(c)
	if err != nil {
		return err
	}
	mayGoOn := c.Spend(count)
	if !mayGoOn {
		return nil
	}
	c.Out.Array(int(count))
	if l != nil {
		l.writeElements(c, left, l.head+before, count)
	}
	return nil
}

func ltrim(c *command.Call) error {
	l, before, count, err := findRange(c)
	if err != nil {
		return err
	}
	if l != nil {
		l.drop(left, before)
		l.drop(right, l.length()-count)
		l.save(c)
	}
	c.Out.OK()
	return nil
}
