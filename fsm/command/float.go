package command

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"quorill/fsm/meter"
)

// FloatOr parses a double as Redis does for a score. It refuses NaN, spaces, and a number that is too
// large for a double or so small that it would become zero.
func (c *Call) FloatOr(arg []byte, bad Error) (float64, error) {
	f, isInRange, ok := c.parseDouble(arg)
	if !ok || !isInRange {
		return 0, bad
	}
	return f, nil
}

// LenientFloat parses a double as Redis does for the end of a range. The text ends at its first zero byte,
// may be empty or start with spaces, and is rounded to zero or infinity if need be.
func (c *Call) LenientFloat(arg []byte) (f float64, ok bool) {
	arg, _, _ = bytes.Cut(arg, []byte{0})
	if len(arg) == 0 {
		return 0, true
	}
	f, _, ok = c.parseDouble(bytes.TrimLeft(arg, " \t\n\v\f\r"))
	return f, ok
}

// parsingWork is for the numbers that strconv may have to convert digit by digit, which takes it a hundred
// times as long as others: those with very many digits, or with an exponent of three.
func parsingWork(text []byte) int {
	const usualBytes, slowWork = 24, 500 * meter.Step
	exponentAt := bytes.LastIndexAny(text, "eE")
	if len(text) > usualBytes || exponentAt >= 0 && len(bytes.TrimLeft(text[exponentAt+1:], "+-")) >= 3 {
		return slowWork + len(text)/meter.ComparisonsPerUnit
	}
	return 0
}

// parseDouble reads a number in the syntax of C, other than NaN.
func (c *Call) parseDouble(text []byte) (f float64, isInRange, ok bool) {
	c.Tx.Meter.Charge(parsingWork(text))
	if bytes.IndexByte(text, '_') >= 0 {
		return 0, false, false
	}
	exponentMarks := "eE"
	if bytes.ContainsAny(text, "xX") {
		exponentMarks = "pP"
		if !bytes.ContainsAny(text, exponentMarks) {
			text = append(bytes.Clone(text), "p0"...) // Go requires the exponent of a hexadecimal number
		}
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(f) {
		return f, false, errors.Is(err, strconv.ErrRange)
	}
	if f != 0 {
		return f, true, true
	}
	if at := bytes.IndexAny(text, exponentMarks); at >= 0 {
		text = text[:at]
	}
	return f, len(bytes.Trim(text, "+-0.xX")) == 0, true
}
