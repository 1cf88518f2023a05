package command

import (
	"math"

	"quorill/fsm/longdouble"
)

// ErrNotFloat answers an argument or a string that should be a floating-point number.
const ErrNotFloat Error = "ERR value is not a valid float"

// AddInts returns the sum that INCRBY and HINCRBY store.
func AddInts(n, amount int64) (int64, error) {
	if amount > 0 && n > math.MaxInt64-amount || amount < 0 && n < math.MinInt64-amount {
		return 0, Error("ERR increment or decrement would overflow")
	}
	return n + amount, nil
}

// LongDouble parses a number for INCRBYFLOAT and its kin.
func (c *Call) LongDouble(text []byte, bad Error) (longdouble.Number, error) {
	n, ok := longdouble.Parse(c.Tx.Meter, text)
	if !ok {
		return n, bad
	}
	return n, nil
}

// AddLongDoubles returns the text that INCRBYFLOAT and HINCRBYFLOAT store.
func (c *Call) AddLongDoubles(n, amount longdouble.Number) ([]byte, error) {
	sum := n.Add(amount)
	if sum.IsInf() {
		return nil, Error("ERR increment would produce NaN or Infinity")
	}
	return sum.Format(c.Tx.Meter), nil
}
