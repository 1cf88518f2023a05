package str

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

const digestLength = 16

func (s value) digest() string { return fmt.Sprintf("%0*x", digestLength, xxh3.Hash(s.bytes())) }

// A comparison is one of IFEQ, IFNE, IFDEQ and IFDNE.
type comparison struct {
	byDigest, wantsEqual bool
	with                 []byte
}

func parseComparison(option, with []byte) (test comparison, known bool) {
	at := slices.IndexFunc([]string{"ifeq", "ifne", "ifdeq", "ifdne"}, func(word string) bool { return command.Is(option, word) })
	return comparison{at >= 2, at%2 == 0, with}, at >= 0
}

// holds may yield.
func (test comparison) holds(c *command.Call, s value) (bool, error) {
	switch work := command.WorkOfBytes(s.sizeBytes); {
	case !s.exists(), !test.byDigest && len(test.with) != s.sizeBytes:
		return !test.wantsEqual, nil
	case !test.byDigest:
		return bytes.Equal(s.bytes(), test.with) == test.wantsEqual, nil
	case len(test.with) != digestLength:
		return false, command.Errorf("ERR must be exactly %d hexadecimal characters", digestLength)
	case c.Yields(work):
		return false, nil
	default:
		c.Work += work
		return command.Is(test.with, s.digest()) == test.wantsEqual, nil
	}
}

// An expiryOption is EX, PX, EXAT or PXAT, or the option that stands in their place.
type expiryOption struct {
	form  keyspace.TimeForm
	time  []byte
	other bool
}

func (e *expiryOption) given() bool { return e.form.UnitMillis != 0 }

// parse reads the option that args start with, and returns how many it took: none
// if it is not about expiry, or conflicts with an earlier one.
func (e *expiryOption) parse(args [][]byte, otherWord string) (taken int) {
	if command.Is(args[0], otherWord) && !e.given() {
		e.other = true
		return 1
	}
	at := slices.IndexFunc([]string{"ex", "px", "exat", "pxat"}, func(word string) bool { return command.Is(args[0], word) })
	if at < 0 || len(args) < 2 || e.other {
		return 0
	}
	form := keyspace.TimeForm{UnitMillis: []int64{1000, 1}[at%2], Absolute: at >= 2}
	if e.given() && e.form != form {
		return 0
	}
	e.form, e.time = form, args[1]
	return 2
}

// millis returns the Unix time that was given, or zero.
func (e *expiryOption) millis(c *command.Call) (int64, error) {
	if !e.given() {
		return 0, nil
	}
	n, err := command.Int(e.time)
	if err != nil {
		return 0, err
	} else if n <= 0 {
		return 0, keyspace.BadExpiry(c)
	}
	return e.form.Millis(c, n)
}

type setRequest struct {
	text                      []byte
	ifAbsent, ifPresent, gets bool
	test                      *comparison
	// The other expiry option is KEEPTTL.
	expiry expiryOption
}

func parseSet(args [][]byte) (r setRequest, err error) {
	for r.text, args = args[0], args[1:]; len(args) > 0; {
		taken := 1
		switch test, isTest := parseComparison(args[0], args[min(1, len(args)-1)]); {
		case command.Is(args[0], "nx") && !r.ifPresent:
			r.ifAbsent = true
		case command.Is(args[0], "xx") && !r.ifAbsent:
			r.ifPresent = true
		case command.Is(args[0], "get"):
			r.gets = true
		case isTest && len(args) > 1 && !r.ifAbsent && !r.ifPresent &&
			(r.test == nil || r.test.byDigest == test.byDigest && r.test.wantsEqual == test.wantsEqual):
			taken, r.test = 2, &test
		default:
			if taken = r.expiry.parse(args, "keepttl"); taken == 0 {
				return r, command.ErrSyntax
			}
		}
		args = args[taken:]
	}
	return r, nil
}

func (cmd commands) set(c *command.Call) error {
	r, err := parseSet(c.Args[2:])
	if err != nil {
		return err
	}
	return cmd.run(c, r)
}

func (cmd commands) getset(c *command.Call) error {
	return cmd.run(c, setRequest{text: c.Args[2], gets: true})
}

func (cmd commands) setFor(unitMillis int64) command.Handler {
	return func(c *command.Call) error {
		return cmd.run(c, setRequest{text: c.Args[3], expiry: expiryOption{form: keyspace.TimeForm{UnitMillis: unitMillis}, time: c.Args[2]}})
	}
}

// allowed may yield.
func (r *setRequest) allowed(c *command.Call, old value) (bool, error) {
	otherType := old.exists() && old.Type != keyspace.String
	switch {
	case otherType && r.gets:
		return false, command.ErrWrongType
	case r.ifAbsent && old.exists(), r.ifPresent && !old.exists():
		return false, nil
	case r.test == nil:
		return true, nil
	case otherType:
		return false, command.ErrWrongType
	}
	return r.test.holds(c, old)
}

func (cmd commands) run(c *command.Call, r setRequest) error {
	name := c.Args[1]
	expiresMillis, err := r.expiry.millis(c)
	if err == nil {
		err = command.CheckName("key", name)
	}
	if err != nil {
		return err
	}
	old := lookup(c, name)
	allowed, err := r.allowed(c, old)
	switch {
	case err != nil || c.Yielded:
		return err
	case r.gets:
		old.write(c)
	case allowed:
		c.Out.OK()
	default:
		c.Out.Null()
	}
	switch {
	case !allowed:
	case r.expiry.other:
		keyspace.Of(c).SetExpiry(name, cmd.store(c, name, old, r.text), old.ExpiresMillis)
	case !r.expiry.given():
		keyspace.Persist(c, name, cmd.store(c, name, old, r.text))
	case old.exists() || expiresMillis > c.NowMillis():
		cmd.ExpireAt(c, name, cmd.store(c, name, old, r.text), expiresMillis)
	}
	return nil
}

func (cmd commands) getex(c *command.Call) error {
	var expiry expiryOption
	for args := c.Args[2:]; len(args) > 0; {
		taken := expiry.parse(args, "persist")
		if taken == 0 {
			return command.ErrSyntax
		}
		args = args[taken:]
	}
	s, err := find(c, c.Args[1])
	var expiresMillis int64
	if s.exists() {
		expiresMillis, err = expiry.millis(c)
	}
	if err != nil {
		return err
	}
	if s.write(c); expiresMillis != 0 {
		cmd.ExpireAt(c, c.Args[1], s.Value, expiresMillis)
	} else if expiry.other {
		keyspace.Persist(c, c.Args[1], s.Value)
	}
	return nil
}

func (cmd commands) mset(c *command.Call) error {
	_, err := cmd.setAll(c, true)
	if err == nil && !c.Yielded {
		c.Out.OK()
	}
	return err
}

func (cmd commands) msetnx(c *command.Call) error {
	stored, err := cmd.setAll(c, false)
	if err == nil && !c.Yielded {
		c.Out.Bool(stored)
	}
	return err
}

// setAll may yield.
func (cmd commands) setAll(c *command.Call, replace bool) (stored bool, err error) {
	if len(c.Args)%2 == 0 {
		return false, command.WrongArity(string(bytes.ToLower(c.Args[0])))
	}
	pairs := int64(len(c.Args) / 2)
	if pairs > command.MaxSteps {
		return false, command.Limitf("ERR one command may set at most %d keys; split it", command.MaxSteps)
	} else if ok, err := c.Affords(2*pairs, "split it"); !ok {
		return false, err
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		if err := command.CheckName("key", pair[0]); err != nil || !replace && lookup(c, pair[0]).exists() {
			return false, err
		}
	}
	for pair := range slices.Chunk(c.Args[1:], 2) {
		keyspace.Persist(c, pair[0], cmd.store(c, pair[0], lookup(c, pair[0]), pair[1]))
	}
	return true, nil
}
