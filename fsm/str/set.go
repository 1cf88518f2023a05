package str

import (
	"bytes"
	"slices"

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

// parseSet reads the arguments after the key. As in Redis, an option may be repeated.
func parseSet(args [][]byte) (setRequest, error) {
	r := setRequest{text: args[0]}
	options := args[1:]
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
	r, err := parseSet(c.Args[2:])
	if err != nil {
		return err
	}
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
	isNewAndExpired := !old.exists() && r.expiry.hasTime() && expiresMillis <= c.NowMillis()
	if !allowed || isNewAndExpired {
		return nil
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
	return nil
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

func (cmd commands) mset(c *command.Call) error {
	_, err := cmd.setAll(c, true)
	if err != nil || c.Yielded {
		return err
	}
	c.Out.OK()
	return nil
}

// msetnx is MSETNX or SETNX.
func (cmd commands) msetnx(c *command.Call) error {
	stored, err := cmd.setAll(c, false)
	if err != nil || c.Yielded {
		return err
	}
	c.Out.Bool(stored)
	return nil
}

// setAll stores all the pairs of keys and values in the arguments, or none. Unless mayReplace, it
// stores none if any of the keys exists. It may set c.Yielded.
func (cmd commands) setAll(c *command.Call, mayReplace bool) (stored bool, err error) {
	if len(c.Args)%2 == 0 {
		return false, command.WrongArity(string(bytes.ToLower(c.Args[0])))
	}
	pairCount := int64(len(c.Args) / 2)
	if pairCount > command.MaxMSetKeys {
		return false, command.Limitf("ERR one command may set at most %d keys; split it", command.MaxMSetKeys)
	}
	if ok, err := c.TryReserveWork(2*pairCount, "split it"); !ok {
		return false, err
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		name := pair[0]
		if err := command.CheckName("key", name); err != nil {
			return false, err
		}
		if !mayReplace && lookup(c, name).exists() {
			return false, nil
		}
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		name, text := pair[0], pair[1]
		v := cmd.store(c, name, lookup(c, name), text)
		keyspace.Persist(c, name, v)
	}
	return true, nil
}
