package resp

// This file has what only scripts need: the types of reply that no command gives, and reading a reply back.

// Bytes returns the bytes held, which are valid until the next write.
func (w *Writer) Bytes() []byte { return w.buf }

// Boolean writes true or false, which RESP2 sends as 1 or 0.
func (w *Writer) Boolean(v bool) {
	switch {
	case w.Protocol != RESP3:
		w.Bool(v)
	case v:
		w.extendTo(append(w.buf, "#t\r\n"...))
	default:
		w.extendTo(append(w.buf, "#f\r\n"...))
	}
}

// BigNumber writes digits, which RESP2 sends as a string. They must have no line break.
func (w *Writer) BigNumber(digits string) {
	if w.Protocol != RESP3 {
		w.String(digits)
		return
	}
	w.extendTo(append(append(append(w.buf, '('), digits...), "\r\n"...))
}

// Verbatim is Text with a format, which is cut or padded to three bytes.
func (w *Writer) Verbatim(format, text string) {
	if w.Protocol != RESP3 {
		w.String(text)
		return
	}
	prefix := []byte("   :")
	copy(prefix[:3], format)
	w.header('=', len(prefix)+len(text))
	w.extendTo(append(append(append(w.buf, prefix...), text...), "\r\n"...))
}
