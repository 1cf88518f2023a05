package request

import (
	"bytes"
	"encoding/hex"
	"strings"

	"quorill/fsm/command"
)

const errQuotes Error = "unbalanced quotes in request"

const spaces = " \t\r\n\v\f"

// parseInline splits a typed line as Redis does. redcon's own splitter lacks \x
// escapes and tabs, and takes quadratic memory.
func parseInline(line []byte, args [][]byte) ([][]byte, error) {
	// No word is longer than its text, so they all fit here without it moving.
	words := make([]byte, 0, len(line))
	for line = bytes.TrimLeft(line, spaces); len(line) > 0; line = bytes.TrimLeft(line, spaces) {
		start := len(words)
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		words, line = append(words, line[:end]...), line[end:]
		if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			words, line, closed = appendQuoted(words, line[1:], line[0])
			if !closed || len(line) > 0 && strings.IndexByte(spaces, line[0]) < 0 {
				return nil, errQuotes
			}
		}
		args = append(args, words[start:len(words):len(words)])
	}
	if len(args) == 3 && bytes.HasPrefix(args[2], []byte("HTTP/")) ||
		len(args) > 0 && (command.Is(args[0], "post") || command.Is(args[0], "host:")) {
		return nil, ErrHTTP
	}
	return args, nil
}

func appendQuoted(words, line []byte, quote byte) (_, rest []byte, closed bool) {
	for len(line) > 0 {
		c, width := line[0], 1
		switch {
		case c == quote:
			return words, line[1:], true
		case c != '\\' || len(line) < 2:
		case quote == '"':
			c, width = unescape(line)
		case line[1] == quote:
			c, width = quote, 2
		}
		words, line = append(words, c), line[width:]
	}
	return words, nil, false
}

func unescape(escape []byte) (c byte, width int) {
	if len(escape) >= 4 && escape[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], escape[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if at := strings.IndexByte("nrtba", escape[1]); at >= 0 {
		return "\n\r\t\b\a"[at], 2
	}
	return escape[1], 2
}
