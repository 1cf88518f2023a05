package list

import (
	"bytes"

	"quorill/fsm/command"
)

func parseSide(arg []byte) (side, error) {
	switch {
	case command.Is(arg, "left"):
		return left, nil
	case command.Is(arg, "right"):
		return right, nil
	}
	return 0, command.ErrSyntax
}

func (s side) pusher(creates bool) command.Handler {
	return func(c *command.Call) error {
		name := c.Args[1]
		l, err := find(c, name)
		switch {
		case err != nil:
			return err
		case l == nil && !creates:
			c.Out.Int(0)
			return nil
		case l == nil:
			if err := command.CheckName("key", name); err != nil {
				return err
			}
			l = create(c, name)
		}
		for _, text := range c.Args[2:] {
			l.push(s, text)
		}
		l.save(c)
		c.Signal(name)
		c.Out.Int(l.length())
		return nil
	}
}

// take pops up to count elements into the reply, after what start writes for their number.
func (l *list) take(c *command.Call, s side, count int64, start func(n int)) error {
	n := min(count, l.length())
	if ok, err := c.Affords(n, "pop with a smaller count"); !ok {
		return err
	}
	start(int(n))
	if l.writeRun(c, s, l.end(s), n); n > 0 {
		l.drop(s, n)
		l.save(c)
	}
	return nil
}

func (s side) pop(c *command.Call) (err error) {
	count, start, nothing := int64(1), func(int) {}, c.Out.Null
	if len(c.Args) > 3 {
		return command.WrongArity(string(bytes.ToLower(c.Args[0])))
	} else if len(c.Args) == 3 {
		start, nothing = c.Out.Array, c.Out.NullArray
		if count, err = command.IntFrom(c.Args[2], 0, "ERR value is out of range, must be positive"); err != nil {
			return err
		}
	}
	l, err := find(c, c.Args[1])
	if l != nil {
		return l.take(c, s, count, start)
	} else if err == nil {
		nothing()
	}
	return err
}

// A source is the keys that a command takes from, and how long it waits for them.
type source struct {
	names [][]byte
	side  side
	// count is the most elements that it takes, and target is where they go, if anywhere.
	count         int64
	target        []byte
	blocks        bool
	timeoutMillis int64
}

func (src *source) parseTimeout(c *command.Call, arg []byte) (err error) {
	src.blocks = true
	src.timeoutMillis, err = command.TimeoutSeconds(arg, c.NowMillis())
	return err
}

// share returns how many of a list's elements are the command's, and whether it may
// take them now.
func (src *source) share(c *command.Call, l *list) (count int64, now bool) {
	if !src.blocks || c.Gate == nil {
		return src.count, true
	}
	supply := command.Supply{
		Pool: command.PoolOf(l.Prefix, l.name), Keys: []command.Key{c.Key(l.name)},
		Items: l.length(), FromEnd: src.side == right, Horizon: l.horizon(),
	}
	if src.target != nil {
		supply.Keys = append(supply.Keys, c.Key(src.target))
	}
	count = c.Gate.Share(supply, src.count)
	return count, c.Gate.IsOpen()
}

// first returns the first list that has elements for the command, and lowers the count to
// those. If there is none and no error, the command waits or has been answered by nothing.
func (src *source) first(c *command.Call, nothing func()) (*list, error) {
	for _, name := range src.names {
		l, err := find(c, name)
		// A waiter sits out a key that has meanwhile become another type.
		if err != nil && !c.Woken {
			return nil, err
		} else if l == nil {
			continue
		}
		count, now := src.share(c, l)
		if count == 0 {
			continue
		} else if !now {
			break
		}
		src.count = count
		return l, nil
	}
	if !src.blocks || c.InTransaction {
		nothing()
		return nil, nil
	}
	c.Wait = &command.Wait{TimeoutMillis: src.timeoutMillis, Args: c.Args}
	for _, name := range src.names {
		c.Wait.Keys = append(c.Wait.Keys, c.Key(name))
	}
	return nil, nil
}

func (s side) blockingPop(c *command.Call) error {
	src := source{names: c.Args[1 : len(c.Args)-1], side: s, count: 1}
	if err := src.parseTimeout(c, c.Args[len(c.Args)-1]); err != nil {
		return err
	}
	l, err := src.first(c, c.Out.NullArray)
	if l == nil {
		return err
	}
	return l.take(c, s, 1, func(int) {
		c.Out.Array(2)
		c.Out.Bulk(l.name)
	})
}

type multiPop struct {
	source
}

func parseMultiPop(args [][]byte) (r multiPop, err error) {
	keys, err := command.IntFrom(args[0], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return r, err
	} else if keys >= int64(len(args)-1) {
		return r, command.ErrSyntax
	}
	r.names, r.count, args = args[1:1+keys], 1, args[1+keys:]
	if r.side, err = parseSide(args[0]); err == nil && len(args) > 2 && command.Is(args[1], "count") {
		r.count, err = command.IntFrom(args[2], 1, "ERR count should be greater than 0")
		args = args[2:]
	}
	if err == nil && len(args) > 1 {
		err = command.ErrSyntax
	}
	return r, err
}

func (r *multiPop) run(c *command.Call) error {
	l, err := r.first(c, c.Out.NullArray)
	if l == nil {
		return err
	}
	return l.take(c, r.side, r.count, func(n int) {
		c.Out.Array(2)
		c.Out.Bulk(l.name)
		c.Out.Array(n)
	})
}

func lmpop(c *command.Call) error {
	r, err := parseMultiPop(c.Args[1:])
	if err != nil {
		return err
	}
	return r.run(c)
}

func blmpop(c *command.Call) error {
	r, err := parseMultiPop(c.Args[2:])
	if err == nil {
		err = r.parseTimeout(c, c.Args[1])
	}
	if err != nil {
		return err
	}
	return r.run(c)
}

func lmove(c *command.Call) error {
	from, err := parseSide(c.Args[3])
	if err != nil {
		return err
	}
	to, err := parseSide(c.Args[4])
	if err != nil {
		return err
	}
	return move(c, from, to, c.Args[5:])
}

func rpoplpush(c *command.Call) error { return move(c, right, left, c.Args[3:]) }

// move waits if it is given a timeout.
func move(c *command.Call, from, to side, timeout [][]byte) error {
	name := c.Args[2]
	src := source{names: c.Args[1:2], side: from, count: 1, target: name}
	if len(timeout) > 0 {
		if err := src.parseTimeout(c, timeout[0]); err != nil {
			return err
		}
	}
	l, err := src.first(c, c.Out.Null)
	if l == nil {
		return err
	}
	target := l
	if !bytes.Equal(name, l.name) {
		if target, err = find(c, name); err == nil {
			err = command.CheckName("key", name)
		}
	}
	e := l.at(l.end(from))
	work := max(1, command.WorkOfBytes(e.sizeBytes))
	if err != nil || c.Yields(work) {
		return err
	}
	c.Work += work
	l.writeRun(c, from, l.end(from), 1)
	text := l.text(e)
	if l.drop(from, 1); target != l {
		l.save(c)
	}
	if target == nil {
		target = create(c, name)
	}
	target.push(to, text)
	target.save(c)
	c.Signal(name)
	return nil
}
