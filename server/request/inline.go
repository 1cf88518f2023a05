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
	// The arguments point into words. Unquoting never makes a word longer, so it need never grow.
	words := make([]byte, 0, len(line))
	line = bytes.TrimLeft(line, spaces)
	for len(line) > 0 {
		start := len(words)
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		words = append(words, line[:end]...)
		line = line[end:]
		if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			words, line, closed = appendQuoted(words, line[1:], line[0])
			if !closed || len(line) > 0 && strings.IndexByte(spaces, line[0]) < 0 {
				return nil, errQuotes
			}
		}
		args = append(args, words[start:len(words):len(words)])
		line = bytes.TrimLeft(line, spaces)
	}
	if looksLikeHTTP(args) {
		return nil, ErrHTTP
	}
	return args, nil
}

// looksLikeHTTP reports whether the words are the first line of an HTTP request, or its Host header.
func looksLikeHTTP(args [][]byte) bool {
	if len(args) == 3 && bytes.HasPrefix(args[2], []byte("HTTP/")) {
		return true
	}
	return len(args) > 0 && (command.Is(args[0], "post") || command.Is(args[0], "host:"))
}

// appendQuoted appends the text up to the closing quote to words, and returns the line after that
// quote. Double quotes allow all escapes. Single quotes allow only an escaped single quote.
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
		words = append(words, c)
		line = line[width:]
	}
	return words, nil, false
}

// unescape returns the byte that a backslash sequence stands for, and the length of the sequence.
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
