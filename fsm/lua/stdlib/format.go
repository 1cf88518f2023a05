package stdlib

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"quorill/fsm/lua"
	"quorill/fsm/lua/number"
)

// A directive is one conversion of C's printf.
type directive struct {
	flags            string
	width, precision int // the precision is negative if there is none
	verb             byte
}

func format(s *lua.State, args lua.Args) []lua.Value {
	template, out := args.String(1), s.NewBuffer()
	s.Charge(len(template) / lua.ScannedBytesPerStep)
	for argument := 2; ; {
		literal, rest, found := strings.Cut(template, "%")
		out.Add(literal)
		if !found {
			return s.Return(out.Value())
		}
		if template, found = strings.CutPrefix(rest, "%"); found {
			out.AddByte('%')
			continue
		}
		if argument > args.Len() {
			args.Errorf(argument, "no value")
		}
		var d directive
		d, template = parseDirective(s, rest)
		s.Charge(lua.FormatSteps)
		d.write(s, &out, args, argument)
		argument++
	}
}

func parseDirective(s *lua.State, text string) (d directive, rest string) {
	const flags = "-+ #0"
	rest = strings.TrimLeft(text, flags)
	d.flags = text[:len(text)-len(rest)]
	if len(d.flags) > len(flags) {
		s.Errorf("invalid format (repeated flags)")
	}
	d.width, rest = cutDigits(s, rest)
	d.precision = -1
	if after, found := strings.CutPrefix(rest, "."); found {
		d.precision, rest = cutDigits(s, after)
	}
	if rest == "" {
		return d, ""
	}
	d.verb = rest[0]
	return d, rest[1:]
}

func cutDigits(s *lua.State, text string) (n int, rest string) {
	const maxDigits = 2
	for i := 0; text != "" && number.Digit(text[0]) < 10; i++ {
		if i == maxDigits {
			s.Errorf("invalid format (width or precision too long)")
		}
		n, text = n*10+number.Digit(text[0]), text[1:]
	}
	return n, text
}

func (d directive) has(flag byte) bool { return strings.IndexByte(d.flags, flag) >= 0 }

func (d directive) write(s *lua.State, out *lua.Buffer, args lua.Args, i int) {
	switch d.verb {
	case 'c':
		d.writeByte(out, args.Number(i))
	case 'd', 'i':
		n := number.ToInt64(args.Number(i))
		magnitude := uint64(n)
		if n < 0 {
			magnitude = -magnitude
		}
		d.writeInteger(out, d.sign(n < 0), magnitude, 10)
	case 'u':
		d.writeInteger(out, "", number.ToUint64(args.Number(i)), 10)
	case 'o':
		d.writeInteger(out, "", number.ToUint64(args.Number(i)), 8)
	case 'x', 'X':
		d.writeInteger(out, "", number.ToUint64(args.Number(i)), 16)
	case 'e', 'E', 'f', 'g', 'G':
		d.writeFloat(s, out, args.Number(i))
	case 'q':
		text := args.String(i)
		s.Charge(len(text))
		writeQuoted(out, text)
	case 's':
		d.writeString(out, args.String(i))
	case 0:
		s.Errorf("invalid option '%%' to 'format'")
	default:
		s.Errorf("invalid option '%%%s' to 'format'", []byte{d.verb})
	}
}

func (d directive) sign(isNegative bool) string {
	switch {
	case isNegative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

// pad writes a prefix and a body in the directive's width. Zeros go between the two.
func (d directive) pad(out *lua.Buffer, prefix, body string, allowZeros bool) {
	missing := max(d.width-len(prefix)-len(body), 0)
	var before, between, after string
	switch {
	case d.has('-'):
		after = strings.Repeat(" ", missing)
	case d.has('0') && allowZeros:
		between = strings.Repeat("0", missing)
	default:
		before = strings.Repeat(" ", missing)
	}
	for _, part := range [...]string{before, prefix, between, body, after} {
		out.Add(part)
	}
}

func (d directive) writeByte(out *lua.Buffer, f float64) {
	var c byte
	if math.Abs(f) < 1<<31 {
		c = byte(int32(f))
	}
	// Lua takes the result as a C string, which a zero byte ends.
	switch {
	case c != 0:
		d.pad(out, "", string([]byte{c}), false)
	case !d.has('-'):
		out.Add(strings.Repeat(" ", max(d.width-1, 0)))
	}
}

func (d directive) writeString(out *lua.Buffer, text string) {
	// Lua copies a long string whole. A short one goes through printf, which stops at a zero byte.
	const long = 100
	if d.precision >= 0 {
		text = text[:min(len(text), d.precision)]
	}
	if len(text) < long {
		text, _, _ = strings.Cut(text, "\x00")
	}
	d.pad(out, "", text, false)
}

func (d directive) writeInteger(out *lua.Buffer, prefix string, n uint64, base int) {
	digits := strconv.FormatUint(n, base)
	if n == 0 && d.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(d.precision-len(digits), 0)) + digits
	switch {
	case !d.has('#'):
	case base == 8 && !strings.HasPrefix(digits, "0"):
		digits = "0" + digits
	case base == 16 && n != 0:
		prefix = "0x"
	}
	if d.verb == 'X' {
		prefix, digits = strings.ToUpper(prefix), strings.ToUpper(digits)
	}
	d.pad(out, prefix, digits, d.precision < 0)
}

func (d directive) writeFloat(s *lua.State, out *lua.Buffer, f float64) {
	const lowerCase, defaultPrecision = 0x20, 6
	verb, precision := d.verb|lowerCase, d.precision
	if precision < 0 {
		precision = defaultPrecision
	}
	if verb == 'g' {
		precision = max(precision, 1)
	}
	if verb == 'f' || precision > number.Precision {
		// These may need all the decimal digits of the float, which are as many as its exponent is large.
		_, exponent := math.Frexp(f)
		s.Charge(2*lua.FormatSteps + 4*max(exponent, -exponent))
	}
	digits := number.AppendFormat(nil, math.Abs(f), verb, precision)
	if d.has('#') && number.IsFinite(f) {
		digits = alternateForm(digits, math.Abs(f), verb, precision)
	}
	if d.verb != verb {
		digits = bytes.ToUpper(digits)
	}
	d.pad(out, d.sign(math.Signbit(f)), string(digits), number.IsFinite(f))
}

// alternateForm always has a decimal point, and for %g keeps trailing zeros.
func alternateForm(digits []byte, f float64, verb byte, precision int) []byte {
	if verb == 'g' {
		digits = strconv.AppendFloat(nil, f, 'e', precision-1, 64)
		exponent, _ := strconv.Atoi(string(digits[bytes.IndexByte(digits, 'e')+1:]))
		if -4 <= exponent && exponent < precision {
			digits = strconv.AppendFloat(nil, f, 'f', precision-1-exponent, 64)
		}
	}
	switch {
	case bytes.ContainsRune(digits, '.'):
		return digits
	case bytes.ContainsRune(digits, 'e'):
		return bytes.Replace(digits, []byte("e"), []byte(".e"), 1)
	}
	return append(digits, '.')
}

func writeQuoted(out *lua.Buffer, text string) {
	out.AddByte('"')
	for i := range len(text) {
		switch c := text[i]; c {
		case '"', '\\', '\n':
			out.AddByte('\\')
			out.AddByte(c)
		case '\r':
			out.Add(`\r`)
		case 0:
			out.Add(`\000`)
		default:
			out.AddByte(c)
		}
	}
	out.AddByte('"')
}
