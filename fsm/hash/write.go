package hash

import (
	"bytes"
	"slices"
	"strconv"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/longdouble"
)

// putPairs stores fields with their values, and returns how many of the fields are new.
func putPairs(h *collection.KeyedDict, pairs [][]byte) (added int64) {
	for pair := range slices.Chunk(pairs, 2) {
		if h.Put(pair[0], pair[1]) {
			added++
		}
	}
	h.Save()
	return added
}

// setPairs is HSET and HMSET, but for the reply.
func setPairs(c *command.Call) (added int64, err error) {
	if len(c.Args)%2 != 0 {
		return 0, command.WrongArity(string(bytes.ToLower(c.Args[0])))
	}
	h, err := findToAdd(c)
	if err != nil {
		return 0, err
	}
	return putPairs(&h, c.Args[2:]), nil
}

func hset(c *command.Call) error {
	added, err := setPairs(c)
	if err == nil {
		c.Out.Int(added)
	}
	return err
}

func hmset(c *command.Call) error {
	_, err := setPairs(c)
	if err == nil {
		c.Out.OK()
	}
	return err
}

func hsetnx(c *command.Call) error {
	h, err := findToAdd(c)
	if err != nil {
		return err
	}
	isNew := !h.Has(c.Args[2])
	if isNew {
		putPairs(&h, c.Args[2:])
	}
	c.Out.Bool(isNew)
	return nil
}

// numberText returns a field's value for parsing as a number. That is "0" if there is no such field, and
// empty if the value is too long to be any number.
func numberText(h *collection.KeyedDict, field []byte) []byte {
	value, found := h.Get(field)
	switch {
	case !found:
		return []byte("0")
	case value.Len() > longdouble.MaxTextBytes:
		return nil
	default:
		return value.Bytes()
	}
}

func hincrby(c *command.Call) error {
	field := c.Args[2]
	amount, err := command.Int(c.Args[3])
	if err != nil {
		return err
	}
	h, err := findToAdd(c)
	if err != nil {
		return err
	}
	n, err := command.IntOr(numberText(&h, field), "ERR hash value is not an integer")
	if err != nil {
		return err
	}
	sum, err := command.AddInts(n, amount)
	if err != nil {
		return err
	}
	h.Put(field, strconv.AppendInt(nil, sum, 10))
	h.Save()
	c.Out.Int(sum)
	return nil
}

func hincrbyfloat(c *command.Call) error {
	field := c.Args[2]
	amount, err := c.LongDouble(c.Args[3], command.ErrNotFloat)
	if err != nil {
		return err
	}
	if amount.IsInf() {
		return command.Error("ERR value is NaN or Infinity")
	}
	h, err := findToAdd(c)
	if err != nil {
		return err
	}
	n, err := c.LongDouble(numberText(&h, field), "ERR hash value is not a float")
	if err != nil {
		return err
	}
	sum, err := c.AddLongDoubles(n, amount)
	if err != nil {
		return err
	}
	h.Put(field, sum)
	h.Save()
	c.Out.Bulk(sum)
	return nil
}

func hgetdel(c *command.Call, h *collection.KeyedDict) error {
	if !command.Is(c.Args[2], "fields") {
		return command.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := command.IntFrom(c.Args[3], 1, "ERR Number of fields must be a positive integer")
	if err != nil {
		return err
	}
	fields := c.Args[4:]
	if count != int64(len(fields)) {
		return command.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	c.Out.Array(len(fields))
	for _, field := range fields {
		writeField(c, h, field)
		h.Delete(field)
	}
	return nil
}
