package str

import (
	"bytes"
	"math"
	"slices"

	"quorill/fsm/command"
)

func (cmd commands) mset(c *command.Call) error {
	_, err := cmd.setAll(c, c.Args[1:], setRequest{})
	if err != nil || c.Yielded {
		return err
	}
	c.Out.OK()
	return nil
}

// msetnx is MSETNX or SETNX.
func (cmd commands) msetnx(c *command.Call) error {
	return cmd.setAllIf(c, c.Args[1:], setRequest{ifAbsent: true})
}

func (cmd commands) msetex(c *command.Call) error {
	const errCount command.Error = "ERR invalid numkeys value"
	count, err := command.IntFrom(c.Args[1], 1, errCount)
	rest := c.Args[2:]
	switch {
	case err != nil, count > math.MaxInt32:
		return errCount
	case 2*count > int64(len(rest)):
		return command.Error("ERR wrong number of key-value pairs")
	}
	r, err := parseSetOptions(rest[2*count:])
	if err != nil || r.repliesOld || r.test != nil {
		return command.ErrSyntax
	}
	return cmd.setAllIf(c, rest[:2*count], r)
}

// setAllIf is setAll that replies with whether it stored the pairs.
func (cmd commands) setAllIf(c *command.Call, pairs [][]byte, r setRequest) error {
	stored, err := cmd.setAll(c, pairs, r)
	if err != nil || c.Yielded {
		return err
	}
	c.Out.Bool(stored)
	return nil
}

// setAll stores all the pairs of keys and values with the options of r, or none if any key fails its
// condition. It may set c.Yielded.
func (cmd commands) setAll(c *command.Call, pairs [][]byte, r setRequest) (stored bool, err error) {
	if len(pairs)%2 != 0 {
		return false, command.WrongArity(string(bytes.ToLower(c.Args[0])))
	}
	expiresMillis, err := r.expiry.millis(c)
	if err != nil {
		return false, err
	}
	if len(pairs)/2 > command.MaxMSetKeys {
		return false, command.Limitf("ERR one command may set at most %d keys; split it", command.MaxMSetKeys)
	}
	if ok, err := c.TryReserveWork(int64(len(pairs)), "split it"); !ok {
		return false, err
	}
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0]
		if err := command.CheckName("key", name); err != nil {
			return false, err
		}
		if r.ifAbsent && lookup(c, name).exists() || r.ifPresent && !lookup(c, name).exists() {
			return false, nil
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		name := pair[0]
		r.text = pair[1]
		cmd.storeWithExpiry(c, name, lookup(c, name), r, expiresMillis)
	}
	return true, nil
}
