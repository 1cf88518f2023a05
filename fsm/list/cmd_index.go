package list

import "quorill/fsm/command"

func llen(c *command.Call) error {
	l, err := find(c, c.Args[1])
	if l != nil {
		c.Out.Int(l.length())
	} else if err == nil {
		c.Out.Int(0)
	}
	return err
}

// position returns where an index is, which counts from the right if it is negative.
func (l *list) position(arg []byte) (position int64, inUse bool, err error) {
	index, err := command.Int(arg)
	if index < 0 {
		index += l.length()
	}
	return l.head + index, 0 <= index && index < l.length(), err
}

func lindex(c *command.Call) error {
	l, err := find(c, c.Args[1])
	position, inUse := int64(0), false
	if l != nil {
		position, inUse, err = l.position(c.Args[2])
	}
	switch {
	case err != nil:
	case inUse:
		l.writeRun(c, left, position, 1)
	default:
		c.Out.Null()
	}
	return err
}

func lset(c *command.Call) error {
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	} else if l == nil {
		return command.ErrNoSuchKey
	}
	position, inUse, err := l.position(c.Args[2])
	if err != nil {
		return err
	} else if !inUse {
		return command.Error("ERR index out of range")
	}
	old := l.at(position)
	l.discard(old)
	l.put(position, l.newElement(old.label, c.Args[3]))
	l.save(c)
	c.Out.OK()
	return nil
}

// findRange returns the list of a command "key start stop", the number of elements
// before that range, and the number in it.
func findRange(c *command.Call) (l *list, skipped, n int64, err error) {
	start, err := command.Int(c.Args[2])
	if err != nil {
		return nil, 0, 0, err
	}
	stop, err := command.Int(c.Args[3])
	if err == nil {
		l, err = find(c, c.Args[1])
	}
	if l == nil {
		return nil, 0, 0, err
	}
	if start < 0 {
		start = max(0, start+l.length())
	}
	if stop < 0 {
		stop += l.length()
	}
	if stop = min(stop, l.length()-1); start > stop {
		return l, 0, 0, nil
	}
	return l, start, stop - start + 1, nil
}

func lrange(c *command.Call) error {
	l, skipped, n, err := findRange(c)
	if err != nil || !c.Spend(n) {
		return err
	}
	if c.Out.Array(int(n)); l != nil {
		l.writeRun(c, left, l.head+skipped, n)
	}
	return nil
}

func ltrim(c *command.Call) error {
	l, skipped, n, err := findRange(c)
	if err != nil {
		return err
	}
	if l != nil {
		l.drop(left, skipped)
		l.drop(right, l.length()-n)
		l.save(c)
	}
	c.Out.OK()
	return nil
}
