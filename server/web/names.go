package web

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxShownNameBytes of a name are shown. A hash stands for the rest.
const maxShownNameBytes = 200

// A name is that of a key, a group or a consumer, which may be any bytes.
type name struct {
	// Text is for showing, and is different for different names. Raw is for use in further requests.
	Text string `json:"text"`
	Raw  []byte `json:"raw"`
}

func newName(raw []byte) name {
	n := name{Text: printable(raw[:min(len(raw), maxShownNameBytes)]), Raw: append([]byte{}, raw...)}
	if len(raw) > maxShownNameBytes {
		n.Text += fmt.Sprintf("…%.8x", sha256.Sum256(raw))
	}
	return n
}

// printable returns bytes as text, with Go's escapes for a backslash and for what does not print.
func printable(b []byte) string {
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
