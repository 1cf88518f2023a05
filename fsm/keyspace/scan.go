package keyspace

import (
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// A selection is the keys that a SCAN or KEYS returns. Unless they are few, they are walked twice, to
// count and to send, so that they are not held in memory.
//
// When more keys expire than one sweep deletes, some expired keys are still stored. They must not be
// listed. Nor may they be left out, since a clock that stepped back would then revive them. So the
// walk stops at the first: SCAN's client asks again, and KEYS waits for more sweeps.
type selection struct {
	cursor uint64
	// A Count of zero stands for no limit.
	ScanOptions

	stopsAtExpired bool
}

// each visits the selected keys, and returns the cursor at which to go on, or zero at the end.
func (s selection) each(c *command.Call, visit func(name []byte) (more bool)) (nextCursor uint64) {
	visited := int64(0)
	last := uint64(0)
	for key := range Of(c).Keys(s.cursor) {
		if s.Count > 0 && visited >= s.Count && key.Cursor != last {
			return key.Cursor
		}
		visited++
		last = key.Cursor
		if !c.Spend(1) {
			break
		}
		if !s.Matches(c, key.Name) {
			continue
		}
		if s.typeName != nil && !command.Is(s.typeName, key.Type.String()) {
			continue
		}
		if s.stopsAtExpired && key.Expired(c.NowMillis()) {
			return key.Cursor
		}
		if !visit(key.Name) {
			break
		}
	}
	return 0
}

// maxKeptNameBytes bounds the names that the first walk keeps, to save the second.
const maxKeptNameBytes = 64 << 10

// A tally is what the first walk found.
type tally struct {
	count int
	// names holds the keys' names, by wire.AppendBytes, if hasAll is set.
	names  []byte
	hasAll bool
}

func (s selection) count(c *command.Call) (found tally, nextCursor uint64) {
	// In the log the second walk is part of the counted work, by the meter or by the rules of release 0.1.0.
	found.hasAll = c.Tx.Meter == nil && c.Behaviour >= command.SafeDelivery
	nextCursor = s.each(c, func(name []byte) bool {
		found.count++
		found.hasAll = found.hasAll && len(found.names)+len(name) <= maxKeptNameBytes
		if found.hasAll {
			found.names = wire.AppendBytes(found.names, name)
		}
		return true
	})
	return found, nextCursor
}

func (s selection) write(c *command.Call, found tally) {
	c.Out.Array(found.count)
	if found.hasAll {
		for r := wire.NewReader(found.names); r.More(); {
			c.Out.Bulk(r.Bytes())
		}
		return
	}
	s.each(c, func(name []byte) bool {
		c.Out.Bulk(name)
		return !c.Out.Failed()
	})
}

func keys(c *command.Call) error {
	s := selection{ScanOptions: ScanOptions{pattern: c.Args[1]}}
	found, _ := s.count(c)
	s.write(c, found)
	return nil
}

// keysMeetsExpired is the MeetsExpired of KEYS.
func keysMeetsExpired(c *command.Call) bool {
	_, stoppedAt := selection{ScanOptions: ScanOptions{pattern: c.Args[1]}, stopsAtExpired: true}.count(c)
	return stoppedAt != 0
}

func scan(c *command.Call) error {
	cursor, err := ParseCursor(c.Args[1])
	if err != nil {
		return err
	}
	options, err := ParseScanOptions(c.Args[2:], None)
	if err != nil {
		return err
	}
	s := selection{cursor: cursor, ScanOptions: options, stopsAtExpired: c.Behaviour >= command.SafeDelivery}
	found, next := s.count(c)
	c.Out.Array(2)
	c.Out.String(strconv.FormatUint(next, 10))
	s.write(c, found)
	return nil
}
