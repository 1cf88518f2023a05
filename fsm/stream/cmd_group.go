package stream

import (
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

const errGroupNeedsKey command.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

func noKeyOrGroup(key, group []byte) error {
	return command.Errorf("NOGROUP No such key '%s' or consumer group '%s'", command.Name(key), command.Name(group))
}

func noGroup(key, group []byte) error {
	return command.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", command.Name(group), command.Name(key))
}

// subjectStream returns the stream of an XGROUP subcommand.
func subjectStream(l Layer, c *command.Call) (*Stream, error) {
	s, err := Find(l, c, c.Args[2])
	if s == nil && err == nil {
		err = errGroupNeedsKey
	}
	return s, err
}

// SubjectGroup returns the group of a command that starts "subcommand key group".
func SubjectGroup(l Layer, c *command.Call) (*Group, error) {
	s, err := subjectStream(l, c)
	g := s.Group(c.Args[3])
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
	args := c.Args[5:]
	for len(args) > 0 && err == nil {
		switch {
		case creating && command.Is(args[0], "mkstream"):
			o.makeStream = true
			args = args[1:]
		case len(args) > 1 && command.Is(args[0], "entriesread"):
			o.entriesRead, err = command.Int(args[1])
			if err == nil && o.entriesRead < unknownRead {
				err = command.Error("ERR value for ENTRIESREAD must be positive or -1")
			}
			args = args[2:]
		default:
			err = command.BadSubcommand(c.Args)
		}
	}
	return o, err
}

// setCursor moves the cursor of a new or an existing group, and saves the group.
func setCursor(g *Group, id paged.ID, o cursorOptions) {
	s := g.Stream
	g.jumpTo(id)
	g.entriesRead = min(o.entriesRead, s.entriesAdded)
	if s.Policy != nil {
		s.Policy.GroupsChanged()
		s.Save()
	}
	g.Save()
}

func xgroupCreate(l Layer, c *command.Call) error {
	o, err := parseCursorOptions(c, true)
	if err != nil {
		return err
	}
	key := c.Args[2]
	name := c.Args[3]
	s, err := Find(l, c, key)
	var id paged.ID
	switch {
	case err != nil:
	case s == nil && !o.makeStream:
		err = errGroupNeedsKey
	case len(c.Args) > 8:
		err = command.BadSubcommand(c.Args)
	case string(c.Args[4]) != "$":
		id, err = ParseID(c.Args[4], 0)
	case s != nil:
		id = s.Entries.Last()
	}
	if err != nil {
		return err
	}
	if s.Group(name) != nil {
		return command.Error("BUSYGROUP Consumer Group name already exists")
	}
	if err := command.CheckName("group", name); err != nil {
		return err
	}
	if s == nil {
		s, err = create(l, c, key)
		if err != nil {
			return err
		}
	}
	setCursor(s.addGroup(name), id, o)
	s.Save()
	c.Out.OK()
	return nil
}

func xgroupSetID(l Layer, c *command.Call) error {
	o, err := parseCursorOptions(c, false)
	if err != nil {
		return err
	}
	g, err := SubjectGroup(l, c)
	if err != nil {
		return err
	}
	if len(c.Args) > 7 {
		return command.BadSubcommand(c.Args)
	}
	id := g.Stream.Entries.Last()
	if string(c.Args[4]) != "$" {
		id, err = parsePosition(c.Args[4], 0)
		if err != nil {
			return err
		}
	}
	setCursor(g, id, o)
	// Moving the cursor back can give blocked readers something to take.
	c.Signal(c.Args[2])
	c.Out.OK()
	return nil
}

func xgroupDestroy(l Layer, c *command.Call) error {
	s, err := subjectStream(l, c)
	g := s.Group(c.Args[3])
	if g == nil {
		return zeroUnless(c, err)
	}
	s.removeGroup(g)
	s.Save()
	c.Signal(c.Args[2])
	c.Out.Int(1)
	return nil
}

func xgroupCreateConsumer(l Layer, c *command.Call) error {
	g, err := SubjectGroup(l, c)
	if err != nil {
		return err
	}
	if err := command.CheckName("consumer", c.Args[4]); err != nil {
		return err
	}
	_, exists := g.Consumers.Number(c.Args[4])
	if !exists {
		g.SeeConsumer(c.Args[4], c.NowMillis())
		g.Save()
	}
	c.Out.Bool(!exists)
	return nil
}

func xgroupDelConsumer(l Layer, c *command.Call) error {
	g, err := SubjectGroup(l, c)
	if err != nil {
		return err
	}
	number, exists := g.Consumers.Number(c.Args[4])
	if !exists {
		return zeroUnless(c, nil)
	}
	gone := g.Consumers.Change(number)
	if gone.pending.Len() > command.WorkBudget {
		return command.Limitf("ERR this consumer has %d pending entries, more than the %d that one command may release; "+
			"XACK or XAUTOCLAIM some first",
			gone.pending.Len(), command.WorkBudget)
	}
	if c.YieldIfOver(gone.pending.Len()) {
		return nil
	}
	held := gone.pending.Len()
	if g.Policy != nil {
		g.GiveBackAll(gone, Never)
	}
	g.RemoveConsumer(gone)
	c.Work += held
	g.SaveAfterFailures()
	c.Out.Int(held)
	return nil
}
