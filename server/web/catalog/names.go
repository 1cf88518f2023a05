package catalog

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxShownNameBytes of a name are shown. A hash stands for the rest.
const maxShownNameBytes = 200

// A Name is that of a key, a group or a consumer, which may be any bytes.
type Name struct {
	// Text is for showing, and is different for different names. Raw is for use in further requests.
	Text string `json:"text"`
	Raw  []byte `json:"raw"`
}

// NewName returns a Name that has its own copy of raw.
func NewName(raw []byte) Name {
	n := Name{Raw: append([]byte{}, raw...)}
	if len(raw) <= maxShownNameBytes {
		n.Text = Printable(raw)
		return n
	}
	n.Text = fmt.Sprintf("%s…%.8x", Printable(WholeCharacters(raw[:maxShownNameBytes])), sha256.Sum256(raw))
	return n
}

// WholeCharacters returns the start of a longer text, without any last character that was cut in two.
func WholeCharacters(start []byte) []byte {
	for at := len(start) - 1; at >= 0 && at > len(start)-utf8.UTFMax; at-- {
		if !utf8.FullRune(start[at:]) {
			return start[:at]
		}
	}
	return start
}

// Printable returns bytes as text, with Go's escapes for a backslash and for what does not print.
func Printable(b []byte) string {
	var text strings.Builder
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		if r == '"' {
			text.WriteRune(r)
		} else {
			quoted := strconv.QuoteToGraphic(string(b[:size]))
			text.WriteString(quoted[1 : len(quoted)-1])
		}
		b = b[size:]
	}
	return text.String()
}
