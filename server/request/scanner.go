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

	// A length has at most 20 characters, between a mark and a line end.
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
	// ErrHTTP is a browser that was led to the port. What follows must not run.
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
	// left counts the arguments from offset on.
	left int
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

func (s *Scanner) scanLine(b []byte, limit Limit) (int, error) {
	length, whole := len(b), false
	if at := bytes.IndexByte(b[s.offset:], '\n'); at >= 0 {
		length, whole = s.offset+at+1, true
	}
	switch s.offset = length; {
	case length > limit.Bytes && limit.Bytes < MaxInlineBytes:
		return 0, limit.exceeded()
	case length > MaxInlineBytes:
		return 0, Error("too big inline request")
	case whole:
		return length, nil
	}
	return 0, nil
}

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
		s.offset, s.left = width, int(max(0, count))
	}
	for ; s.left > 0; s.left-- {
		rest := b[s.offset:]
		if len(rest) > 0 && rest[0] != '$' {
			return 0, Error(fmt.Sprintf("expected '$', got '%s'", rest[:1]))
		}
		length, width, err := readHeader(rest, errBadLength)
		if width == 0 {
			return 0, err
		} else if length < 0 || length > redisMaxBulkBytes {
			return 0, errBadLength
		}
		switch end := width + int(length) + 2; {
		case s.offset+end > limit.Bytes:
			return 0, limit.exceeded()
		case end > len(rest):
			return 0, nil
		case rest[end-2] != '\r' || rest[end-1] != '\n':
			return 0, errBadLength
		default:
			s.offset += end
		}
	}
	return s.offset, nil
}

// readHeader reads a line such as "$12\r\n". Its width is zero if it is bad or not whole.
func readHeader(b []byte, bad Error) (n int64, width int, err error) {
	end := bytes.IndexByte(b[:min(len(b), maxHeaderBytes)], '\n')
	if end < 0 && len(b) < maxHeaderBytes {
		return 0, 0, nil
	}
	if end < 2 || b[end-1] != '\r' {
		return 0, 0, bad
	}
	if n, err = command.Int(b[1 : end-1]); err != nil {
		return 0, 0, bad
	}
	return n, end + 1, nil
}

// Parse returns the arguments of a frame that Scan found, reusing the memory of
// into. They may point into frame. An empty request has none.
func Parse(frame []byte, into [][]byte) ([][]byte, error) {
	switch {
	case frame[0] != '*':
		return parseInline(frame, into[:0])
	case frame[1] == '-':
		return into[:0], nil
	}
	_, args, _, _, err := redcon.ReadNextCommand(frame, into)
	return args, err
}
