package resp

import (
	"math"
	"strconv"
)

// MaxDoubleBytes is the most that AppendDouble appends.
const MaxDoubleBytes = 32

// Double writes a number that may have a fraction, which RESP2 sends as a string.
func (w *Writer) Double(f float64) {
	if w.Protocol == RESP3 {
		w.extendTo(append(AppendDouble(append(w.buf, ','), f), '\r', '\n'))
		return
	}
	var text [MaxDoubleBytes]byte
	w.ShortBulk(AppendDouble(text[:0], f))
}

// AppendDouble appends a number as Redis prints a score. The text always reads back as the same number.
func AppendDouble(b []byte, f float64) []byte {
	const maxPlainInteger = 1 << 62
	if math.IsNaN(f) {
		return append(b, "nan"...)
	}
	if math.Signbit(f) {
		b = append(b, '-')
		f = -f
	}
	switch {
	case math.IsInf(f, 0):
		return append(b, "inf"...)
	case f <= maxPlainInteger && f == math.Trunc(f):
		return strconv.AppendInt(b, int64(f), 10)
	}
	var buffer [MaxDoubleBytes]byte
	digits, exponent := grisuDigits(buffer[:0], f)
	return appendDecimal(b, digits, exponent)
}

// appendDecimal appends digits times ten to the exponent, in the notation that Redis chooses.
func appendDecimal(b, digits []byte, exponent int) []byte {
	const zeros = "0000000"
	// point is how many digits stand before the decimal point.
	point := len(digits) + exponent
	magnitude := max(point-1, 1-point)
	switch {
	case 0 <= exponent && exponent <= len(zeros):
		return append(append(b, digits...), zeros[:exponent]...)
	case exponent > 0, exponent <= -len(zeros) && magnitude >= 4:
		return appendScientific(b, digits, point-1)
	case point > 0:
		b = append(b, digits[:point]...)
		return append(append(b, '.'), digits[point:]...)
	default:
		b = append(append(b, "0."...), zeros[:-point]...)
		return append(b, digits...)
	}
}

func appendScientific(b, digits []byte, exponent int) []byte {
	b = append(b, digits[0])
	if len(digits) > 1 {
		b = append(append(b, '.'), digits[1:]...)
	}
	b = append(b, 'e')
	if exponent >= 0 {
		b = append(b, '+')
	}
	return strconv.AppendInt(b, int64(exponent), 10)
}
