package hash

import (
	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
)

// writeField answers with a field's value, or with nil.
func writeField(c *command.Call, h *collection.KeyedDict, field []byte) {
	if value, found := h.Get(field); found {
		collection.Write(c, value)
	} else {
		c.Out.Null()
	}
}

func writeFields(c *command.Call, h *collection.KeyedDict, fields [][]byte) {
	c.Out.Array(len(fields))
	for _, field := range fields {
		if c.Out.Failed() {
			return
		}
		writeField(c, h, field)
	}
}

func hget(c *command.Call, h *collection.KeyedDict) error {
	writeField(c, h, c.Args[2])
	return nil
}

func hmget(c *command.Call, h *collection.KeyedDict) error {
	writeFields(c, h, c.Args[2:])
	return nil
}

func hstrlen(c *command.Call, h *collection.KeyedDict) error {
	value, _ := h.Get(c.Args[2])
	c.Out.Int(int64(value.Len()))
	return nil
}

// parts says what a reply has of each item.
type parts struct{ field, value bool }

func (p parts) write(c *command.Call, it paged.Item) {
	if p.field {
		collection.Write(c, it.Name)
	}
	if p.value {
		collection.Write(c, it.Value)
	}
}

func (p parts) writeAll(c *command.Call, h *collection.KeyedDict) {
	for it := range h.From(0) {
		if c.Out.Failed() {
			return
		}
		p.write(c, it)
	}
}

func hgetall(c *command.Call, h *collection.KeyedDict) error {
	c.Out.Map(int(h.Len()))
	parts{field: true, value: true}.writeAll(c, h)
	return nil
}

func hkeys(c *command.Call, h *collection.KeyedDict) error {
	c.Out.Array(int(h.Len()))
	parts{field: true}.writeAll(c, h)
	return nil
}

func hvals(c *command.Call, h *collection.KeyedDict) error {
	c.Out.Array(int(h.Len()))
	parts{value: true}.writeAll(c, h)
	return nil
}

func hrandfield(c *command.Call) error {
	if len(c.Args) == 2 {
		return onHash(collection.WriteRandomName)(c)
	}
	sample, err := command.ParseSample(c.Args[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := find(c)
	if err != nil {
		return err
	}
	if err := collection.CheckSample(sample, h.Len()); err != nil {
		return err
	}
	// RESP3 nests each field with its value, and RESP2 has one flat array.
	isNested := sample.WithValues && c.Out.Protocol == resp.RESP3
	elements := sample.Len(h.Len())
	if sample.WithValues && !isNested {
		elements *= 2
	}
	c.Out.Array(int(elements))
	h.WriteSample(sample, func(it paged.Item) {
		if isNested {
			c.Out.Array(2)
		}
		parts{field: true, value: sample.WithValues}.write(c, it)
	})
	return nil
}

func hscan(c *command.Call) error {
	return collection.ScanDict(c, keyspace.Hash, func(h *collection.KeyedDict, cursor uint64, o keyspace.ScanOptions) {
		elements := 2
		if o.NoValues {
			elements = 1
		}
		p := parts{field: true, value: !o.NoValues}
		collection.Scan(c, h, cursor, o, elements, func(it paged.Item) { p.write(c, it) })
	})
}
