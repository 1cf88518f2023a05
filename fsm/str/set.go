package str

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// A setRequest is the value and the options of SET, or of an older command that SET can express.
type setRequest struct {
	text []byte
	// These are NX, XX and GET.
	ifAbsent, ifPresent, repliesOld bool
	// test is nil unless there is a condition on the old value.
	test   *comparison
	expiry expiryOption
}

// parseSetOptions reads the arguments after the value. As in Redis, an option may be repeated.
func parseSetOptions(options [][]byte) (r setRequest, err error) {
	for len(options) > 0 {
		taken := r.parseOption(options)
		if taken == 0 {
			return r, command.ErrSyntax
		}
		options = options[taken:]
	}
	return r, nil
}

// parseOption reads the option that args start with, and returns how many it took: none if it is
// unknown, or conflicts with an earlier one.
func (r *setRequest) parseOption(args [][]byte) (taken int) {
	test, isTest := parseComparison(args)
	switch {
	case command.Is(args[0], "nx") && !r.ifPresent:
		r.ifAbsent = true
		return 1
	case command.Is(args[0], "xx") && !r.ifAbsent:
		r.ifPresent = true
		return 1
	case command.Is(args[0], "get"):
		r.repliesOld = true
		return 1
	case isTest && !r.ifAbsent && !r.ifPresent && (r.test == nil || r.test.isSameKind(test)):
		r.test = new(test)
		return 2
	default:
		return r.expiry.parse(args, "keepttl")
	}
}

func (cmd commands) set(c *command.Call) error {
	r, err := parseSetOptions(c.Args[3:])
	if err != nil {
		return err
	}
	r.text = c.Args[2]
	return cmd.runSet(c, r)
}

func (cmd commands) getset(c *command.Call) error {
	return cmd.runSet(c, setRequest{text: c.Args[2], repliesOld: true})
}

// setWithExpiry returns the handler of SETEX or PSETEX.
func (cmd commands) setWithExpiry(unitMillis int64) command.Handler {
	return func(c *command.Call) error {
		expiry := expiryOption{form: keyspace.TimeForm{UnitMillis: unitMillis}, time: c.Args[2]}
		return cmd.runSet(c, setRequest{text: c.Args[3], expiry: expiry})
	}
}

// checkConditions reports whether old may be replaced. It may set c.Yielded instead.
func (r *setRequest) checkConditions(c *command.Call, old value) (bool, error) {
	isOtherType := old.exists() && old.Type != keyspace.String
	switch {
	case isOtherType && r.repliesOld:
		return false, command.ErrWrongType
	case r.ifAbsent && old.exists(), r.ifPresent && !old.exists():
		return false, nil
	case r.test == nil:
		return true, nil
	case isOtherType:
		return false, command.ErrWrongType
	}
	return r.test.evaluate(c, old)
}

func (cmd commands) runSet(c *command.Call, r setRequest) error {
	name := c.Args[1]
	expiresMillis, err := r.expiry.millis(c)
	if err != nil {
		return err
	}
	if err := command.CheckName("key", name); err != nil {
		return err
	}
	old := lookup(c, name)
	allowed, err := r.checkConditions(c, old)
	if err != nil || c.Yielded {
		return err
	}

	switch {
	case r.repliesOld:
		old.write(c)
	case allowed:
		c.Out.OK()
	default:
		c.Out.Null()
	}
	if allowed {
		cmd.storeWithExpiry(c, name, old, r, expiresMillis)
	}
	return nil
}

// storeWithExpiry replaces old with the request's text. expiresMillis is the time that r.expiry stands for.
func (cmd commands) storeWithExpiry(c *command.Call, name []byte, old value, r setRequest, expiresMillis int64) {
	isNewAndExpired := !old.exists() && r.expiry.hasTime() && expiresMillis <= c.NowMillis()
	if isNewAndExpired {
		return
	}
	stored := cmd.store(c, name, old, r.text)
	switch {
	case r.expiry.hasTime():
		cmd.ExpireAt(c, name, stored, expiresMillis)
	case r.expiry.hasAlternative: // KEEPTTL
		keyspace.Of(c).SetExpiry(name, stored, old.ExpiresMillis)
	default:
		keyspace.Persist(c, name, stored)
	}
}

func (cmd commands) getex(c *command.Call) error {
	name := c.Args[1]
	var expiry expiryOption
	for options := c.Args[2:]; len(options) > 0; {
		taken := expiry.parse(options, "persist")
		if taken == 0 {
			return command.ErrSyntax
		}
		options = options[taken:]
	}
	s, err := find(c, name)
	if err != nil {
		return err
	}
	var expiresMillis int64
	if s.exists() {
		expiresMillis, err = expiry.millis(c)
		if err != nil {
			return err
		}
	}
	s.write(c)
	switch {
	case expiresMillis != 0:
		cmd.ExpireAt(c, name, s.Value, expiresMillis)
	case expiry.hasAlternative: // PERSIST
		keyspace.Persist(c, name, s.Value)
	}
	return nil
}
