// Package request finds and parses the commands in a client's bytes. It does no
// I/O, and trusts nothing: redcon sees a frame only once it is whole and checked.
package request

import (
	"bytes"
	"fmt"

	"github.com/tidwall/redcon"

	"quorill/fsm/command"
)

const (
	// MaxArguments bounds the memory that a request takes once parsed.
	MaxArguments = 1 << 20
	// MaxInlineBytes is Redis's limit.
	MaxInlineBytes = 64 << 10

	// A length has at most 20 characters, between the type byte and the line end.
	maxHeaderBytes = 23
	// Redis calls longer strings and arrays invalid, whatever is configured.
	redisMaxBulkBytes = 512 << 20
	redisMaxArguments = 1<<31 - 1
)

// An Error is a fault in the protocol. Nothing after it can be understood.
type Error string

func (e Error) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errBadCount  Error = "invalid multibulk length"
	errBadLength Error = "invalid bulk length"
	// ErrHTTP is for an HTTP request. A web page can make a browser send one to this port, with
	// commands in its body, so what follows must not run.
	ErrHTTP Error = "this is not an HTTP server"
)

// A Limit is the largest request allowed, and how the error names it.
type Limit struct {
	Bytes int
	Name  string
}

func (l Limit) exceeded() error {
	return Error(fmt.Sprintf("request is larger than %s, %d bytes", l.Name, l.Bytes))
}

// A Scanner finds where a request ends. It remembers its place, so a request that
// arrives in pieces is read once.
type Scanner struct {
	// offset is that of the next argument's header, or how much of an inline line
	// has been searched.
	offset int
	// argsLeft counts the arguments from offset on.
	argsLeft int
}

// Scan returns the length of the request at the start of b, or zero if it is not
// yet whole. Each call must be given the same start until one returns a length.
func (s *Scanner) Scan(b []byte, limit Limit) (frameBytes int, err error) {
	switch {
	case len(b) == 0:
		return 0, nil
	case b[0] == '*':
		frameBytes, err = s.scanArray(b, limit)
	default:
		frameBytes, err = s.scanLine(b, limit)
	}
	if frameBytes > 0 {
		*s = Scanner{}
	}
	return frameBytes, err
}

// scanLine is Scan for an inline command, which is one line of words as a person would type them.
func (s *Scanner) scanLine(b []byte, limit Limit) (int, error) {
	length := len(b)
	lineEnd := bytes.IndexByte(b[s.offset:], '\n')
	whole := lineEnd >= 0
	if whole {
		length = s.offset + lineEnd + 1
	}
	s.offset = length
	switch {
	case length > limit.Bytes && limit.Bytes < MaxInlineBytes:
		return 0, limit.exceeded()
	case length > MaxInlineBytes:
		return 0, Error("too big inline request")
	case whole:
		return length, nil
	}
	return 0, nil
}

// scanArray is Scan for an array of bulk strings, which is what client libraries send.
func (s *Scanner) scanArray(b []byte, limit Limit) (int, error) {
	if s.offset == 0 {
		count, width, err := readHeader(b, errBadCount)
		switch {
		case width == 0:
			return 0, err
		case count > redisMaxArguments:
			return 0, errBadCount
		case count > MaxArguments:
			return 0, Error(fmt.Sprintf("request has more than the limit of %d arguments", MaxArguments))
		}
		s.offset = width
		s.argsLeft = int(max(0, count))
	}
	for s.argsLeft > 0 {
		rest := b[s.offset:]
		if len(rest) > 0 && rest[0] != '$' {
			return 0, Error(fmt.Sprintf("expected '$', got '%s'", rest[:1]))
		}
		length, width, err := readHeader(rest, errBadLength)
		if width == 0 {
			return 0, err
		}
		if length < 0 || length > redisMaxBulkBytes {
			return 0, errBadLength
		}
		end := width + int(length) + len("\r\n")
		switch {
		case s.offset+end > limit.Bytes:
			return 0, limit.exceeded()
		case end > len(rest):
			return 0, nil
		case rest[end-2] != '\r' || rest[end-1] != '\n':
			return 0, errBadLength
		}
		s.offset += end
		s.argsLeft--
	}
	return s.offset, nil
}

// readHeader reads a line such as "$12\r\n". It returns the number, and the line's length in bytes
// as width. The width is zero if the line is not whole yet, or is malformed. Then the error is bad.
func readHeader(b []byte, bad Error) (n int64, width int, err error) {
	if n, width := readShortHeader(b); width > 0 {
		return n, width, nil
	}
	end := bytes.IndexByte(b[:min(len(b), maxHeaderBytes)], '\n')
	if end < 0 && len(b) < maxHeaderBytes {
		return 0, 0, nil
	}
	if end < 2 || b[end-1] != '\r' {
		return 0, 0, bad
	}
	n, err = command.Int(b[1 : end-1])
	if err != nil {
		return 0, 0, bad
	}
	return n, end + 1, nil
}

// readShortHeader is a quick readHeader for the usual line, which has a small positive number. For
// any other, the width is zero.
func readShortHeader(b []byte) (n int64, width int) {
	const maxDigits = 9
	end := 1
	for end < len(b) && end <= maxDigits && b[end] >= '0' && b[end] <= '9' {
		n = 10*n + int64(b[end]-'0')
		end++
	}
	if n == 0 || b[1] == '0' || len(b) < end+2 || b[end] != '\r' || b[end+1] != '\n' {
		return 0, 0
	}
	return n, end + 2
}

// Parse returns the arguments of a frame that Scan found, reusing the memory of
// into. They may point into frame. An empty request has none.
func Parse(frame []byte, into [][]byte) ([][]byte, error) {
	switch {
	case frame[0] != '*':
		return parseInline(frame, into[:0])
	case frame[1] == '-': // a null array
		return into[:0], nil
	}
	_, args, _, _, err := redcon.ReadNextCommand(frame, into)
	return args, err
}
