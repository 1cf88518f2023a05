package hash

import (
	"math"
	"slices"

	"quorill/fsm/collection"
	"quorill/fsm/command"
)

// A single field cannot expire. This file has the commands that are about that in Redis: HGETEX and
// HSETEX work as long as they set no expiry, and the others are refused.

// errNoFieldExpiry undoes a whole transaction, so that a field that was meant to expire is not left for good.
const errNoFieldExpiry command.LimitError = "ERR expiry of single hash fields is not supported; " +
	"give the whole key one with EXPIRE"

func fieldExpiryCommands() []*command.Spec {
	refused := func(name string, arity int, flags command.Flags, time string) *command.Spec {
		return &command.Spec{Name: name, Arity: arity, Flags: flags | command.Fast,
			Run:    func(*command.Call) error { return errNoFieldExpiry },
			Syntax: "key " + time + countedFields, Summary: "Is refused: single fields cannot expire."}
	}
	return []*command.Spec{
		refused("hexpire", -6, command.Write, "seconds "),
		refused("hpexpire", -6, command.Write, "ms "),
		refused("hexpireat", -6, command.Write, "unix-seconds "),
		refused("hpexpireat", -6, command.Write, "unix-ms "),
		refused("hpersist", -5, command.Write, ""),
		refused("httl", -5, command.Read, ""),
		refused("hpttl", -5, command.Read, ""),
		refused("hexpiretime", -5, command.Read, ""),
		refused("hpexpiretime", -5, command.Read, ""),
	}
}

// A fieldsSyntax is what tells the arguments of HGETEX from those of HSETEX.
type fieldsSyntax struct {
	// withValues is set if each field has a value, and FNX and FXX are allowed.
	withValues bool
	// noExpiry is the option that stands in place of a time.
	noExpiry string
}

// A fieldsRequest is the arguments of HGETEX or HSETEX, which may come in any order.
type fieldsRequest struct {
	// fields has the values too, for HSETEX.
	fields [][]byte
	// These are FNX and FXX.
	ifNoneExists, ifAllExist bool
	hasExpiryOption          bool
}

func (s fieldsSyntax) parse(args [][]byte) (r fieldsRequest, err error) {
	for len(args) > 0 {
		taken, err := s.parseOption(&r, args)
		if err != nil {
			return r, err
		}
		args = args[taken:]
	}
	if r.fields == nil {
		return r, command.Error("ERR missing FIELDS argument")
	}
	return r, nil
}

// parseOption reads the option that args start with, and returns how many it took.
func (s fieldsSyntax) parseOption(r *fieldsRequest, args [][]byte) (taken int, err error) {
	is := func(option string) bool { return command.Is(args[0], option) }
	isTime := slices.ContainsFunc([]string{"ex", "px", "exat", "pxat"}, is)
	isCondition := s.withValues && (is("fnx") || is("fxx"))
	switch {
	case is("fields") && r.fields != nil:
		return 0, command.Error("ERR FIELDS keyword specified multiple times")
	case is("fields"):
		r.fields, err = s.parseFields(args[1:])
		return 2 + len(r.fields), err
	case (isTime || is(s.noExpiry)) && r.hasExpiryOption:
		return 0, command.Errorf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", s.noExpiry)
	case isTime:
		return 0, errNoFieldExpiry
	case is(s.noExpiry):
		r.hasExpiryOption = true
		return 1, nil
	case isCondition && (r.ifNoneExists || r.ifAllExist):
		return 0, command.Error("ERR Only one of FXX or FNX arguments can be specified")
	case isCondition:
		r.ifNoneExists, r.ifAllExist = is("fnx"), is("fxx")
		return 1, nil
	default:
		return 0, command.Errorf("ERR unknown argument: %s", command.Name(args[0]))
	}
}

// parseFields reads a count, and returns the arguments that it counts.
func (s fieldsSyntax) parseFields(args [][]byte) ([][]byte, error) {
	const errCount command.Error = "ERR invalid number of fields"
	const errTooFew command.Error = "ERR wrong number of arguments"
	if len(args) < 2 {
		return nil, errTooFew
	}
	count, err := command.IntFrom(args[0], 1, errCount)
	if err != nil || count > math.MaxInt32 {
		return nil, errCount
	}
	if s.withValues {
		count *= 2
	}
	if count > int64(len(args)-1) {
		return nil, errTooFew
	}
	return args[1 : 1+count], nil
}

func hgetex(c *command.Call, h *collection.KeyedDict) error {
	r, err := fieldsSyntax{noExpiry: "PERSIST"}.parse(c.Args[2:])
	if err != nil {
		return err
	}
	writeFields(c, h, r.fields)
	return nil
}

func hsetex(c *command.Call) error {
	r, err := fieldsSyntax{withValues: true, noExpiry: "KEEPTTL"}.parse(c.Args[2:])
	if err != nil {
		return err
	}
	h, err := findToAdd(c)
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(r.fields, 2) {
		if r.ifNoneExists && h.Has(pair[0]) || r.ifAllExist && !h.Has(pair[0]) {
			c.Out.Int(0)
			return nil
		}
	}
	putPairs(&h, r.fields)
	c.Out.Int(1)
	return nil
}
