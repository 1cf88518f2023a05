package str

import (
	"encoding/binary"
	"math/bits"

	"quorill/fsm/command"
)

// Bits are numbered from the highest of the first byte.

const errBitOffset command.Error = "ERR bit offset is not an integer or out of range"

func bitmapCommands(cmd commands) []*command.Spec {
	const read, write, grows, fast = command.Read, command.Write, command.Grows, command.Fast
	const overflow = "[OVERFLOW WRAP|SAT|FAIL]"
	key := command.Keys{First: 1, Last: 1}
	return command.Since(command.SafeDelivery, command.InGroup("bitmap",
		&command.Spec{Name: "setbit", Arity: 4, Flags: write | grows, Keys: key, Run: cmd.setbit,
			Access: command.ReadsAndWrites,
			Syntax: "key offset bit", Summary: "Sets or clears a bit of a string, and gives the old one."},
		&command.Spec{Name: "getbit", Arity: 3, Flags: read | fast, Keys: key, Run: getbit,
			Syntax: "key offset", Summary: "Gives a bit."},
		&command.Spec{Name: "bitcount", Arity: -2, Flags: read, Keys: key, Run: bitcount,
			Syntax: "key [start stop [BYTE|BIT]]", Summary: "Counts the bits that are set."},
		&command.Spec{Name: "bitpos", Arity: -3, Flags: read, Keys: key, Run: bitpos,
			Syntax: "key bit [start [stop [BYTE|BIT]]]", Summary: "Finds the first bit that is set, or clear."},
		&command.Spec{Name: "bitop", Arity: -4, Flags: write | grows, Keys: command.Keys{First: 2, Last: -1},
			Run:     cmd.bitop,
			Access:  command.Stores,
			Syntax:  "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destination key [key ...]",
			Summary: "Combines strings bit by bit, and stores the result."},
		&command.Spec{Name: "bitfield", Arity: -2, Flags: write | grows, Keys: key, Run: cmd.bitfield,
			Access: bitfieldAccess,
			Syntax: "key [GET encoding offset ...] " + overflow +
				" [SET encoding offset value ...] [INCRBY encoding offset amount ...]",
			Summary: "Reads and changes integers of any width within a string, in the order given."},
		&command.Spec{Name: "bitfield_ro", Arity: -2, Flags: read | fast, Keys: key, Run: bitfieldReadOnly,
			Syntax: "key [GET encoding offset ...]", Summary: "BITFIELD that only reads."},
	)...)
}

// parseBitOffset returns the position of a bit, given as a number of steps of stepBits.
func parseBitOffset(arg []byte, stepBits int64) (int64, error) {
	steps, err := command.IntFrom(arg, 0, errBitOffset)
	if err != nil || steps > (8*maxStringBytes-1)/stepBits {
		return 0, errBitOffset
	}
	return steps * stepBits, nil
}

func getbit(c *command.Call) error {
	offset, err := parseBitOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Out.Int(field{offset: offset, width: 1}.get(s.reader()))
	return nil
}

func (cmd commands) setbit(c *command.Call) error {
	const errBit command.Error = "ERR bit is not an integer or out of range"
	offset, err := parseBitOffset(c.Args[2], 1)
	if err != nil {
		return err
	}
	bit, err := command.IntFrom(c.Args[3], 0, errBit)
	if err != nil || bit > 1 {
		return errBit
	}
	s, err := findToChange(c, c.Args[1])
	if err != nil {
		return err
	}
	f := field{offset: offset, width: 1}
	window := f.window(s.reader())
	old := f.decode(window)
	if old != bit || f.endByte() > s.sizeBytes {
		f.encode(window, bit)
		cmd.overwrite(c, c.Args[1], &s, f.firstByte(), window)
	}
	c.Out.Int(old)
	return nil
}

// parseUnit returns the number of bits in the unit of a range, which is BYTE unless args has one.
func parseUnit(args [][]byte) (unitBits int64, err error) {
	switch {
	case len(args) == 0, command.Is(args[0], "byte"):
		return 8, nil
	case command.Is(args[0], "bit"):
		return 1, nil
	default:
		return 0, command.ErrSyntax
	}
}

// A bitRange is the bits in [from, to).
type bitRange struct{ from, to int64 }

func (r indexRange) bitsOf(s value, unitBits int64) bitRange {
	from, to := r.within(8 * int64(s.sizeBytes) / unitBits)
	return bitRange{from * unitBits, to * unitBits}
}

// split returns the whole bytes in the range, and the bits before and after those as unsigned fields.
func (r bitRange) split() (before field, fromByte, toByte int, after field) {
	beforeEnd := min(r.to, (r.from+7)/8*8)
	afterStart := max(beforeEnd, r.to/8*8)
	before = field{offset: r.from, width: int(beforeEnd - r.from)}
	after = field{offset: afterStart, width: int(r.to - afterStart)}
	return before, int(beforeEnd / 8), int(afterStart / 8), after
}

func countOnes(b []byte) (n int) {
	for ; len(b) >= 8; b = b[8:] {
		n += bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	for _, rest := range b {
		n += bits.OnesCount8(rest)
	}
	return n
}

func (r bitRange) count(from reader) int64 {
	before, fromByte, toByte, after := r.split()
	n := bits.OnesCount8(uint8(before.get(from)))
	for p := range from.pieces(fromByte, toByte) {
		n += countOnes(p.stored)
	}
	return int64(n + bits.OnesCount8(uint8(after.get(from))))
}

func bitcount(c *command.Call) (err error) {
	r := indexRange{first: 0, last: -1}
	switch len(c.Args) {
	case 2:
	case 4, 5:
		r, err = parseIndexRange(c.Args[2], c.Args[3])
	default:
		err = command.ErrSyntax
	}
	if err != nil {
		return err
	}
	unitBits, err := parseUnit(c.Args[min(4, len(c.Args)):])
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if r.isBackwards() {
		c.Out.Int(0)
	} else {
		c.Out.Int(r.bitsOf(s, unitBits).count(s.reader()))
	}
	return nil
}

// firstIn returns the position of the first bit in the range that differs from those of skipped, which
// is 0 or 0xff.
func (r bitRange) firstIn(from reader, skipped byte) (position int64, found bool) {
	inPart := func(f field) (int64, bool) {
		differing := (uint8(f.get(from)) ^ skipped) << (8 - f.width)
		return f.offset + int64(bits.LeadingZeros8(differing)), differing != 0
	}
	before, fromByte, toByte, after := r.split()
	if position, found := inPart(before); found {
		return position, true
	}
	for p := range from.pieces(fromByte, toByte) {
		at := countLeading(p.stored, skipped)
		if at < len(p.stored) || p.zeros > 0 && skipped != 0 {
			return inPart(field{offset: 8 * int64(p.offset+at), width: 8})
		}
	}
	return inPart(after)
}

// countLeading returns how many bytes at the start of b equal c.
func countLeading(b []byte, c byte) (n int) {
	word := uint64(c) * 0x0101010101010101
	for n+8 <= len(b) && binary.LittleEndian.Uint64(b[n:]) == word {
		n += 8
	}
	for n < len(b) && b[n] == c {
		n++
	}
	return n
}

// parseBitposRange reads "[start [stop [unit]]]", and meets errors in Redis's order.
func parseBitposRange(args [][]byte) (r indexRange, unitBits int64, err error) {
	r.last = -1
	if len(args) > 3 {
		return r, 0, command.ErrSyntax
	}
	if len(args) > 0 {
		r.first, err = command.Int(args[0])
	}
	if err == nil {
		unitBits, err = parseUnit(args[min(2, len(args)):])
	}
	if err == nil && len(args) > 1 {
		r.last, err = command.Int(args[1])
	}
	return r, unitBits, err
}

func bitpos(c *command.Call) error {
	bit, err := command.Int(c.Args[2])
	if err != nil {
		return err
	}
	if bit != 0 && bit != 1 {
		return command.Error("ERR The bit argument must be 1 or 0.")
	}
	r, unitBits, err := parseBitposRange(c.Args[3:])
	if err != nil {
		return err
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	within := r.bitsOf(s, unitBits)
	position, found := within.firstIn(s.reader(), 0xff*byte(1-bit))
	hasStop := len(c.Args) > 4
	switch {
	case found:
		c.Out.Int(position)
	case bit == 0 && (!s.exists() || !hasStop && within.from < within.to):
		c.Out.Int(within.to) // zeros follow the end of a string
	default:
		c.Out.Int(-1)
	}
	return nil
}
