package str

import (
	"bytes"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/meter"
)

// A field is an integer within a string. Its offset and width are in bits.
type field struct {
	offset int64
	width  int
	signed bool
}

// parseField reads an encoding, such as i16 or u8, and an offset, which counts fields if it starts with #.
func parseField(encoding, offset []byte) (f field, err error) {
	const errEncoding command.Error = "ERR Invalid bitfield type. Use something like i16 u8. " +
		"Note that u64 is not supported but i64 is."
	f.signed = bytes.HasPrefix(encoding, []byte("i"))
	if !f.signed && !bytes.HasPrefix(encoding, []byte("u")) {
		return f, errEncoding
	}
	width, err := command.IntFrom(encoding[1:], 1, errEncoding)
	if err != nil || width > 64 || width == 64 && !f.signed {
		return f, errEncoding
	}
	f.width = int(width)
	if index, countsFields := bytes.CutPrefix(offset, []byte("#")); countsFields {
		f.offset, err = parseBitOffset(index, width)
	} else {
		f.offset, err = parseBitOffset(offset, 1)
	}
	return f, err
}

func (f field) firstByte() int { return int(f.offset / 8) }

func (f field) endByte() int { return int((f.offset + int64(f.width) + 7) / 8) }

// window returns a copy of the bytes that the field touches.
func (f field) window(from reader) []byte {
	window := make([]byte, f.endByte()-f.firstByte())
	from.readAt(window, f.firstByte())
	return window
}

func (f field) get(from reader) int64 { return f.decode(f.window(from)) }

func (f field) decode(window []byte) int64 {
	var n int64
	for i := range f.width {
		at := int(f.offset%8) + i
		n = n<<1 | int64(window[at/8]>>(7-at%8)&1)
	}
	return f.wrap(n)
}

func (f field) encode(window []byte, n int64) {
	for i := range f.width {
		at := int(f.offset%8) + i
		bit := byte(n>>(f.width-1-i)) & 1
		window[at/8] = window[at/8]&^(0x80>>(at%8)) | bit<<(7-at%8)
	}
}

// wrap returns the number that the field holds if it is given the lowest bits of n.
func (f field) wrap(n int64) int64 {
	unused := 64 - f.width
	if f.signed {
		return n << unused >> unused
	}
	return int64(uint64(n) << unused >> unused)
}

func (f field) bounds() bounds {
	if f.signed {
		return bounds{math.MinInt64 >> (64 - f.width), math.MaxInt64 >> (64 - f.width)}
	}
	return bounds{0, math.MaxInt64 >> (63 - f.width)}
}

// An overflowRule says what becomes of a number that does not fit its field.
type overflowRule uint8

const (
	overflowWraps overflowRule = iota
	overflowSaturates
	overflowFails
)

func parseOverflowRule(arg []byte) (overflowRule, error) {
	switch {
	case command.Is(arg, "wrap"):
		return overflowWraps, nil
	case command.Is(arg, "sat"):
		return overflowSaturates, nil
	case command.Is(arg, "fail"):
		return overflowFails, nil
	default:
		return 0, command.Error("ERR Invalid OVERFLOW type specified")
	}
}

// A fieldOperation is one GET, SET or INCRBY of a BITFIELD.
type fieldOperation struct {
	field
	sets, increments bool
	operand          int64
	overflow         overflowRule
}

func (op fieldOperation) writes() bool { return op.sets || op.increments }

// parseFieldOperations reads the arguments after the key.
func parseFieldOperations(args [][]byte) (operations []fieldOperation, err error) {
	overflow := overflowWraps
	for len(args) > 0 {
		op := fieldOperation{
			sets: command.Is(args[0], "set"), increments: command.Is(args[0], "incrby"), overflow: overflow,
		}
		taken := 0
		switch {
		case len(args) >= 2 && command.Is(args[0], "overflow"):
			taken = 2
			overflow, err = parseOverflowRule(args[1])
		case len(args) >= 3 && command.Is(args[0], "get"):
			taken = 3
			op.field, err = parseField(args[1], args[2])
			operations = append(operations, op)
		case len(args) >= 4 && op.writes():
			taken = 4
			op.field, err = parseField(args[1], args[2])
			if err == nil {
				op.operand, err = command.Int(args[3])
			}
			operations = append(operations, op)
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return nil, err
		}
		args = args[taken:]
	}
	return operations, nil
}

// result returns what a SET or an INCRBY stores in a field that holds old, unless it fails.
func (op fieldOperation) result(old int64) (n int64, ok bool) {
	if op.sets {
		old = 0
	}
	nearest, fits := op.bounds().add(old, op.operand)
	if op.sets && !op.signed && op.operand < 0 {
		nearest = op.bounds().high // Redis takes the operand for a large unsigned number
	}
	if fits || op.overflow == overflowSaturates {
		return nearest, true
	}
	return op.wrap(old + op.operand), op.overflow == overflowWraps
}

// reachedBytes returns the size that a string needs for the operations that write, or zero if none does.
func reachedBytes(operations []fieldOperation) (sizeBytes int) {
	for _, op := range operations {
		if op.writes() {
			sizeBytes = max(sizeBytes, op.endByte())
		}
	}
	return sizeBytes
}

// fieldWork is the meter's price for decoding and encoding one field.
const fieldWork = 8 * meter.Step

func bitfieldReadOnly(c *command.Call) error {
	operations, err := parseFieldOperations(c.Args[2:])
	if err != nil {
		return err
	}
	if reachedBytes(operations) > 0 {
		return command.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	s, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Tx.Meter.Charge(len(operations) * fieldWork)
	from := s.reader()
	c.Out.Array(len(operations))
	for _, op := range operations {
		c.Out.Int(op.get(from))
	}
	return nil
}

func (cmd commands) bitfield(c *command.Call) error {
	name := c.Args[1]
	operations, err := parseFieldOperations(c.Args[2:])
	if err != nil {
		return err
	}
	s, err := findToChange(c, name)
	if err != nil {
		return err
	}
	sizeBytes := reachedBytes(operations)
	if sizeBytes > maxStringBytes {
		return errTooLong
	}
	c.Tx.Meter.Charge(len(operations) * fieldWork)
	if sizeBytes > s.sizeBytes {
		// As in Redis, the string grows even for an operation that then fails.
		cmd.overwrite(c, name, &s, sizeBytes-1, []byte{0})
	}

	from := s.reader()
	c.Out.Array(len(operations))
	for _, op := range operations {
		window := op.window(from)
		old := op.decode(window)
		if !op.writes() {
			c.Out.Int(old)
			continue
		}
		n, ok := op.result(old)
		if ok && n != old {
			op.encode(window, n)
			cmd.overwrite(c, name, &s, op.firstByte(), window)
			from = s.reader()
		}
		switch {
		case !ok:
			c.Out.Null()
		case op.sets:
			c.Out.Int(old)
		default:
			c.Out.Int(n)
		}
	}
	return nil
}
