package str

import (
	"math"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/longdouble"
)

// integer returns the number that the string holds. A missing key counts as zero.
func (s value) integer() (int64, error) {
	if !s.exists() {
		return 0, nil
	}
	return command.Int(s.short) // short is empty for a long string, so that fails, as it should
}

// longDouble is integer for a number that may have a fraction.
func (s value) longDouble(c *command.Call) (longdouble.Number, error) {
	switch {
	case !s.exists():
		return longdouble.Number{}, nil
	case s.sizeBytes > longdouble.MaxTextBytes:
		return longdouble.Number{}, command.ErrNotFloat
	default:
		return c.LongDouble(s.bytes(), command.ErrNotFloat)
	}
}

// add returns the handler of INCR and INCRBY if sign is 1, and of DECR and DECRBY if it is -1.
func (cmd commands) add(sign int64) command.Handler {
	return func(c *command.Call) error {
		name := c.Args[1]
		amount, err := parseAmount(c.Args[2:], sign)
		if err != nil {
			return err
		}
		s, err := findToChange(c, name)
		if err != nil {
			return err
		}
		n, err := s.integer()
		if err != nil {
			return err
		}
		sum, err := command.AddInts(n, amount)
		if err != nil {
			return err
		}
		cmd.store(c, name, s, strconv.AppendInt(nil, sum, 10))
		c.Out.Int(sum)
		return nil
	}
}

// parseAmount returns what to add: sign times the argument, or times one if there is none.
func parseAmount(args [][]byte, sign int64) (int64, error) {
	if len(args) == 0 {
		return sign, nil
	}
	amount, err := command.Int(args[0])
	if err != nil {
		return 0, err
	}
	if sign < 0 && amount == math.MinInt64 {
		return 0, command.Error("ERR decrement would overflow")
	}
	return sign * amount, nil
}

func (cmd commands) incrbyfloat(c *command.Call) error {
	name := c.Args[1]
	s, err := findToChange(c, name)
	if err != nil {
		return err
	}
	n, err := s.longDouble(c)
	if err != nil {
		return err
	}
	amount, err := c.LongDouble(c.Args[2], command.ErrNotFloat)
	if err != nil {
		return err
	}
	sum, err := c.AddLongDoubles(n, amount)
	if err != nil {
		return err
	}
	cmd.store(c, name, s, sum)
	c.Out.Bulk(sum)
	return nil
}

// bounds are the lowest and the highest number that a counter may hold.
type bounds struct{ low, high int64 }

// add returns n+amount if that lies within the bounds, and otherwise the bound that it passes.
func (b bounds) add(n, amount int64) (nearest int64, fits bool) {
	sum, err := command.AddInts(n, amount)
	overflows := err != nil
	switch {
	case overflows && amount > 0, !overflows && sum > b.high:
		return b.high, false
	case overflows, sum < b.low:
		return b.low, false
	default:
		return sum, true
	}
}
