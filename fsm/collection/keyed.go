package collection

import (
	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/store"
)

// A KeyedDict is the paged.Dict of a hash or a set, with the key that holds it. If there is no such key,
// the Dict is empty. It is for one command.
type KeyedDict struct {
	*paged.Dict
	call      *command.Call
	name      []byte
	valueType keyspace.Type
	value     keyspace.Value
	changed   bool
}

// FindDict returns the named key's Dict, and refuses a key of another type than t.
func FindDict(c *command.Call, name []byte, t keyspace.Type) (KeyedDict, error) {
	v, err := keyspace.Find(c, name, t)
	d := KeyedDict{call: c, name: name, valueType: t, value: v}
	if d.Exists() {
		d.Dict = paged.OpenDict(c.Tx, v.Prefix)
	} else {
		d.Dict = paged.NewDict(c.Tx, nil)
	}
	return d, err
}

// FindDictToAdd is FindDict for a command that may create the key.
func FindDictToAdd(c *command.Call, name []byte, t keyspace.Type) (KeyedDict, error) {
	if err := command.CheckName("key", name); err != nil {
		return KeyedDict{}, err
	}
	return FindDict(c, name, t)
}

// Exists reports whether the key does.
func (d *KeyedDict) Exists() bool { return d.value.Type != keyspace.None }

// Put is paged.Dict.Put that first creates the key if it is missing.
func (d *KeyedDict) Put(name, value []byte) (added bool) {
	if !d.Exists() {
		d.value = keyspace.Of(d.call).Create(d.name, d.valueType)
		d.Dict = paged.NewDict(d.call.Tx, d.value.Prefix)
	}
	d.changed = true
	return d.Dict.Put(name, value)
}

// Delete removes a name, and reports whether it was there.
func (d *KeyedDict) Delete(name []byte) (found bool) {
	found = d.Dict.Delete(name)
	d.changed = d.changed || found
	return found
}

// Save stores the changes, if there are any, and breaks the key's watches. It removes a key that has
// become empty.
func (d *KeyedDict) Save() {
	if !d.changed {
		return
	}
	d.Dict.Save()
	if d.Len() == 0 {
		keyspace.Of(d.call).Remove(d.name, d.value)
	}
	keyspace.Touch(d.call, d.name)
}

// A DictHandler runs a command on the Dict that its first argument names.
type DictHandler func(*command.Call, *KeyedDict) error

// OnDict returns a handler that finds the Dict, of type t, before all else, and saves it afterwards.
func OnDict(t keyspace.Type, run DictHandler) command.Handler {
	return func(c *command.Call) error {
		d, err := FindDict(c, c.Args[1], t)
		if err != nil {
			return err
		}
		err = run(c, &d)
		d.Save()
		return err
	}
}

// DeleteNames is HDEL and SREM.
func DeleteNames(c *command.Call, d *KeyedDict) error {
	deleted := int64(0)
	for _, name := range c.Args[2:] {
		if d.Delete(name) {
			deleted++
		}
	}
	c.Out.Int(deleted)
	return nil
}

// WriteLen is HLEN and SCARD.
func WriteLen(c *command.Call, d *KeyedDict) error {
	c.Out.Int(d.Len())
	return nil
}

// WriteHas is HEXISTS and SISMEMBER.
func WriteHas(c *command.Call, d *KeyedDict) error {
	c.Out.Bool(d.Has(c.Args[2]))
	return nil
}

// DictOps returns what the commands on keys need from a type that is a Dict.
func DictOps(encoding func(*paged.Dict) string) keyspace.TypeOps {
	return keyspace.TypeOps{
		Drop:         func(tx *store.Tx, v keyspace.Value) { paged.OpenDict(tx, v.Prefix).Drop() },
		IsSmall:      func(tx *store.Tx, v keyspace.Value) bool { return paged.OpenDict(tx, v.Prefix).IsSmall() },
		LogicalBytes: func(tx *store.Tx, v keyspace.Value) int64 { return paged.OpenDict(tx, v.Prefix).SizeBytes() },
		Encoding:     func(tx *store.Tx, v keyspace.Value) string { return encoding(paged.OpenDict(tx, v.Prefix)) },
	}
}

// WriteRandomName is HRANDFIELD and SRANDMEMBER without a count.
func WriteRandomName(c *command.Call, d *KeyedDict) error {
	if !d.Exists() {
		c.Out.Null()
		return nil
	}
	rank := c.Random(d.name, d.Len()).Below(d.Len())
	Write(c, d.At(rank).Name)
	return nil
}

// WriteSample calls write for each item of a random sample, and stops if the client takes no more.
func (d *KeyedDict) WriteSample(s command.Sample, write func(paged.Item)) {
	for rank := range s.Ranks(d.call.Random(d.name, d.Len()), d.Len()) {
		if d.call.Out.Failed() {
			return
		}
		write(d.At(rank))
	}
}

// ScanDict checks the arguments of HSCAN or SSCAN, and calls scan to reply if the key exists. As in
// Redis, the options are not looked at if it does not.
func ScanDict(c *command.Call, t keyspace.Type, scan func(*KeyedDict, uint64, keyspace.ScanOptions)) error {
	cursor, err := keyspace.ParseCursor(c.Args[2])
	if err != nil {
		return err
	}
	d, err := FindDict(c, c.Args[1], t)
	if err != nil {
		return err
	}
	if !d.Exists() {
		WriteEmptyScan(c)
		return nil
	}
	options, err := keyspace.ParseScanOptions(c.Args[3:], t)
	if err != nil {
		return err
	}
	scan(&d, cursor, options)
	return nil
}
