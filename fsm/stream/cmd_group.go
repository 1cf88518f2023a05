package stream

import "quorill/fsm/command"

const errGroupNeedsKey command.Error = "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func noKeyOrGroup(key, group []byte) error {
	return command.Errorf("NOGROUP No such key '%s' or consumer group '%s'", command.Name(key), command.Name(group))
}

func noGroup(key, group []byte) error {
	return command.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", command.Name(group), command.Name(key))
}

// subjectStream returns the stream of an XGROUP subcommand.
func subjectStream(c *command.Call) (*stream, error) {
	s, err := find(c, c.Args[2])
	if s == nil && err == nil {
		err = errGroupNeedsKey
	}
	return s, err
}

// subjectGroup returns the group of an XGROUP subcommand.
func subjectGroup(c *command.Call) (*group, error) {
	s, err := subjectStream(c)
	g := s.group(c.Args[3])
	if g == nil && err == nil {
		err = noGroup(c.Args[2], c.Args[3])
	}
	return g, err
}

type cursorOptions struct {
	makeStream  bool
	entriesRead int64
}

func parseCursorOptions(c *command.Call, creating bool) (o cursorOptions, err error) {
	o.entriesRead = unknownRead
	for args := c.Args[5:]; len(args) > 0 && err == nil; {
		switch {
		case creating && command.Is(args[0], "mkstream"):
			o.makeStream, args = true, args[1:]
		case len(args) > 1 && command.Is(args[0], "entriesread"):
			if o.entriesRead, err = command.Int(args[1]); err == nil && o.entriesRead < unknownRead {
				err = command.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
			args = args[2:]
		default:
			err = command.BadSubcommand(c.Args)
		}
	}
	return o, err
}

func (g *group) setCursor(id entryID, o cursorOptions) {
	g.jumpTo(id)
	g.entriesRead = min(o.entriesRead, g.stream.entriesAdded)
	g.stream.rescan()
	if g.stream.service != nil {
		g.stream.save()
	}
	g.save()
}

func xgroupCreate(c *command.Call) error {
	o, err := parseCursorOptions(c, true)
	if err != nil {
		return err
	}
	key, name := c.Args[2], c.Args[3]
	s, err := find(c, key)
	var id entryID
	switch {
	case err != nil:
	case s == nil && !o.makeStream:
		err = errGroupNeedsKey
	case len(c.Args) > 8:
		err = command.BadSubcommand(c.Args)
	case string(c.Args[4]) != "$":
		id, err = parseID(c.Args[4], 0)
	case s != nil:
		id = s.lastGenerated
	}
	if err != nil {
		return err
	}
	if s.group(name) != nil {
		return command.Error("BUSYGROUP Consumer Group name already exists")
	}
	if err := command.CheckName("group", name); err != nil {
		return err
	}
	if s == nil {
		if s, err = create(c, key); err != nil {
			return err
		}
	}
	s.addGroup(name).setCursor(id, o)
	s.save()
	c.Out.OK()
	return nil
}

func xgroupSetID(c *command.Call) error {
	o, err := parseCursorOptions(c, false)
	if err != nil {
		return err
	}
	g, err := subjectGroup(c)
	if err != nil {
		return err
	}
	if len(c.Args) > 7 {
		return command.BadSubcommand(c.Args)
	}
	id := g.stream.lastGenerated
	if string(c.Args[4]) != "$" {
		if id, err = parsePosition(c.Args[4], 0); err != nil {
			return err
		}
	}
	g.setCursor(id, o)
	// Waiters must not sit beside entries that are undelivered again.
	c.Signal(c.Args[2])
	c.Out.OK()
	return nil
}

func xgroupDestroy(c *command.Call) error {
	s, err := subjectStream(c)
	g := s.group(c.Args[3])
	if g == nil {
		return zeroUnless(c, err)
	}
	s.removeGroup(g)
	s.save()
	c.Signal(c.Args[2])
	c.Out.Int(1)
	return nil
}

func xgroupCreateConsumer(c *command.Call) error {
	g, err := subjectGroup(c)
	if err != nil {
		return err
	}
	if err := command.CheckName("consumer", c.Args[4]); err != nil {
		return err
	}
	_, exists := g.consumerNumber(c.Args[4])
	if !exists {
		g.seeConsumer(c.Args[4], c.NowMillis())
		g.save()
	}
	c.Out.Bool(!exists)
	return nil
}

func xgroupDelConsumer(c *command.Call) error {
	g, err := subjectGroup(c)
	if err != nil {
		return err
	}
	number, exists := g.consumerNumber(c.Args[4])
	if !exists {
		return zeroUnless(c, nil)
	}
	gone := g.changeConsumer(number)
	if gone.pending.count > command.WorkBudget {
		return command.Limitf("ERR this consumer has %d pending entries, more than the %d that one command may release; XACK or XAUTOCLAIM some first",
			gone.pending.count, command.WorkBudget)
	}
	if c.Yields(gone.pending.count) {
		return nil
	}
	held := gone.pending.count
	if g.policy != nil {
		g.takeBack(gone, never)
	}
	g.removeConsumer(gone)
	c.Work += held
	g.buryNow()
	g.save()
	c.Out.Int(held)
	return nil
}
