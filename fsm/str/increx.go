package str

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"quorill/fsm/command"
	"quorill/fsm/longdouble"
	"quorill/fsm/resp"
)

const errCrossedBounds command.Error = "ERR LBOUND can't be greater than UBOUND"

// An increxRequest is the options of INCREX.
type increxRequest struct {
	hasAmount, isFloat bool
	// One of these is the amount, as isFloat says.
	intAmount   int64
	floatAmount longdouble.Number
	// low and high are LBOUND and UBOUND, each with its argument, or nil. They are parsed last, since their
	// type is that of the amount.
	low, high [][]byte
	saturates bool

	expiry expiryOption
	// keepsExpiry is ENX, which sets an expiry only on a key that has none.
	keepsExpiry bool
}

func parseIncrex(c *command.Call) (r increxRequest, err error) {
	r.intAmount = 1
	for args := c.Args[2:]; len(args) > 0; {
		taken, err := r.parseOption(c, args)
		if err != nil {
			return r, err
		}
		if taken == 0 {
			return r, command.ErrSyntax
		}
		args = args[taken:]
	}
	return r, nil
}

// parseOption reads the option that args start with, and returns how many it took: none if it is unknown,
// repeated, or conflicts with an earlier one.
func (r *increxRequest) parseOption(c *command.Call, args [][]byte) (taken int, err error) {
	takes := func(option string) bool { return len(args) > 1 && command.Is(args[0], option) }
	switch {
	case takes("byint") && !r.hasAmount:
		r.hasAmount = true
		r.intAmount, err = command.IntOr(args[1], "ERR Increment is not an integer or out of range")
		return 2, err
	case takes("byfloat") && !r.hasAmount:
		r.hasAmount, r.isFloat = true, true
		r.floatAmount, err = c.LongDouble(args[1], "ERR Increment is not a valid float")
		if r.floatAmount.IsInf() {
			err = command.Error("ERR BYFLOAT increment cannot be Infinity")
		}
		return 2, err
	case takes("lbound") && r.low == nil:
		r.low = args[:2]
		return 2, nil
	case takes("ubound") && r.high == nil:
		r.high = args[:2]
		return 2, nil
	case command.Is(args[0], "saturate") && !r.saturates:
		r.saturates = true
		return 1, nil
	case command.Is(args[0], "enx") && !r.keepsExpiry && !r.expiry.hasAlternative:
		r.keepsExpiry = true
		return 1, nil
	case r.expiry.hasTime(), r.expiry.hasAlternative, r.keepsExpiry && command.Is(args[0], "persist"):
		return 0, nil
	default:
		return r.expiry.parse(args, "persist"), nil
	}
}

// An increment is what an INCREX comes to, with its numbers as text.
type increment struct {
	result, applied []byte
	// isRejected is set if the sum was out of bounds, so that result is the old number.
	isRejected bool
}

// An incrementer works out an increment of the number that a string holds.
type incrementer func(s value) (increment, error)

func (r *increxRequest) intIncrementer() (incrementer, error) {
	b := bounds{math.MinInt64, math.MaxInt64}
	var lowErr, highErr error
	if r.low != nil {
		b.low, lowErr = command.IntOr(r.low[1], "ERR LBOUND is not an integer or out of range")
	}
	if r.high != nil {
		b.high, highErr = command.IntOr(r.high[1], "ERR UBOUND is not an integer or out of range")
	}
	if lowErr != nil || highErr != nil || b.low > b.high {
		return nil, cmp.Or[error](lowErr, highErr, errCrossedBounds)
	}
	return func(s value) (increment, error) {
		old, err := s.integer()
		if err != nil {
			return increment{}, err
		}
		result, fits := b.add(old, r.intAmount)
		isRejected := !fits && !r.saturates
		if isRejected {
			result = old
		}
		applied := result - old
		if (applied < 0) != (result < old) {
			return increment{}, command.Error("ERR applied increment would overflow")
		}
		return increment{strconv.AppendInt(nil, result, 10), strconv.AppendInt(nil, applied, 10), isRejected}, nil
	}, nil
}

func (r *increxRequest) floatIncrementer(c *command.Call) (incrementer, error) {
	low, high := longdouble.Max().Neg(), longdouble.Max()
	var lowErr, highErr error
	if r.low != nil {
		low, lowErr = c.LongDouble(r.low[1], "ERR LBOUND is not a valid float")
	}
	if r.high != nil {
		high, highErr = c.LongDouble(r.high[1], "ERR UBOUND is not a valid float")
	}
	if lowErr != nil || highErr != nil || low.Compare(high) > 0 {
		return nil, cmp.Or[error](lowErr, highErr, errCrossedBounds)
	}
	return func(s value) (increment, error) {
		old, err := s.longDouble(c)
		if err != nil {
			return increment{}, err
		}
		if old.IsInf() {
			return increment{}, command.Error("ERR value cannot be Infinity")
		}
		result := old.Add(r.floatAmount)
		fits := !result.IsInf() && low.Compare(result) <= 0 && result.Compare(high) <= 0
		isRejected := !fits && !r.saturates
		switch {
		case isRejected:
			result = old
		case result.Compare(high) > 0:
			result = high
		case result.Compare(low) < 0:
			result = low
		}
		applied := result.Add(old.Neg())
		if applied.IsInf() {
			return increment{}, command.Error("ERR applied increment would be Infinity")
		}
		return increment{result.Format(c.Tx.Meter), applied.Format(c.Tx.Meter), isRejected}, nil
	}, nil
}

func (r *increxRequest) incrementer(c *command.Call) (incrementer, error) {
	if r.isFloat {
		return r.floatIncrementer(c)
	}
	return r.intIncrementer()
}

func (r *increxRequest) writeNumber(out *resp.Writer, text []byte) {
	switch {
	case !r.isFloat:
		out.Raw(slices.Concat([]byte(":"), text, []byte("\r\n")))
	case out.Protocol == resp.RESP3:
		out.Raw(slices.Concat([]byte(","), text, []byte("\r\n")))
	default:
		out.Bulk(text)
	}
}

func (cmd commands) increx(c *command.Call) error {
	name := c.Args[1]
	r, err := parseIncrex(c)
	if err != nil {
		return err
	}
	increment, err := r.incrementer(c)
	if err != nil {
		return err
	}
	if r.keepsExpiry && !r.expiry.hasTime() {
		return command.Error("ERR ENX flag requires an expiration")
	}
	expiresMillis, err := r.expiry.millis(c)
	if err != nil {
		return err
	}
	s, err := findToChange(c, name)
	if err != nil {
		return err
	}
	outcome, err := increment(s)
	if err != nil {
		return err
	}

	c.Out.Array(2)
	r.writeNumber(c.Out, outcome.result)
	r.writeNumber(c.Out, outcome.applied)
	if outcome.isRejected {
		return nil
	}
	if r.keepsExpiry && s.ExpiresMillis != 0 {
		r.expiry = expiryOption{}
	}
	// As a SET, it keeps the expiry unless it was given a time or PERSIST.
	r.expiry.hasAlternative = !r.expiry.hasTime() && !r.expiry.hasAlternative
	cmd.storeWithExpiry(c, name, s, setRequest{text: outcome.result, expiry: r.expiry}, expiresMillis)
	return nil
}
