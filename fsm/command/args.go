package command

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// An Error is an error reply. Its text starts with its code.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an Error.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// A LimitError is an error that Redis would not give. The program cannot expect it,
// so it undoes the whole of a transaction.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// Limitf formats a LimitError.
func Limitf(format string, args ...any) error { return LimitError(fmt.Sprintf(format, args...)) }

// Errors that many commands give.
const (
	ErrSyntax     Error = "ERR syntax error"
	ErrNotInteger Error = "ERR value is not an integer or out of range"
	ErrNoSuchKey  Error = "ERR no such key"
	ErrWrongType  Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
)

// quoteBytes is how much of a bad name Redis repeats in an error.
const quoteBytes = 128

// maxFloatBytes is the longest number that Redis reads.
const maxFloatBytes = 5<<10 - 1

// WrongArity is the error for a bad number of arguments.
func WrongArity(name string) error {
	return Errorf("ERR wrong number of arguments for '%s' command", name)
}

// BadSubcommand is the error for a subcommand's bad options.
func BadSubcommand(args [][]byte) error {
	return Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		Quote(args[1], quoteBytes), strings.ToUpper(string(args[0])))
}

// Quote returns arg as Redis repeats it in an error: up to its first zero byte,
// and at most maxBytes long.
func Quote(arg []byte, maxBytes int) []byte {
	arg, _, _ = bytes.Cut(arg[:min(len(arg), maxBytes)], []byte{0})
	return arg
}

// Name is Quote for a key, a group, a consumer or an option.
func Name(arg []byte) []byte { return Quote(arg, MaxNameBytes) }

// Is reports whether arg is word, ignoring the case of ASCII letters.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if toLower(c) != toLower(word[i]) {
			return false
		}
	}
	return true
}

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// Int parses an integer as Redis does: no plus sign, space or leading zero.
func Int(arg []byte) (int64, error) { return IntOr(arg, ErrNotInteger) }

// IntOr is Int with another error.
func IntOr(arg []byte, bad Error) (int64, error) {
	if len(arg) > len("-9223372036854775808") {
		return 0, bad
	}
	n, err := strconv.ParseInt(string(arg), 10, 64)
	if err != nil || arg[0] == '+' || len(arg) > 1 && (arg[0] == '0' || arg[0] == '-' && arg[1] == '0') {
		return 0, bad
	}
	return n, nil
}

// IntFrom is IntOr that also refuses a number below least.
func IntFrom(arg []byte, least int64, bad Error) (int64, error) {
	n, err := IntOr(arg, bad)
	if err == nil && n < least {
		return 0, bad
	}
	return n, err
}

// Uint parses an unsigned number as leniently as Redis does in IDs and cursors:
// leading space, zeros and a plus sign are allowed.
func Uint(arg []byte) (n uint64, ok bool) {
	digits := arg
	if len(arg) > 0 && arg[0] < '0' {
		digits = bytes.TrimPrefix(bytes.TrimLeft(arg, " \t\n\v\f\r"), []byte("+"))
	}
	n, err := strconv.ParseUint(string(digits), 10, 64)
	return n, err == nil
}

// TimeoutMillis parses a timeout that starts at nowMillis. Zero means none.
func TimeoutMillis(arg []byte, nowMillis int64) (int64, error) {
	n, err := IntOr(arg, "ERR timeout is not an integer or out of range")
	switch {
	case err != nil:
		return 0, err
	case n < 0:
		return 0, Error("ERR timeout is negative")
	case n > math.MaxInt64-nowMillis:
		return 0, Error("ERR timeout is out of range")
	}
	return n, nil
}

// TimeoutSeconds is TimeoutMillis for a number of seconds, which may have a fraction.
func TimeoutSeconds(arg []byte, nowMillis int64) (millis int64, err error) {
	seconds, err := strconv.ParseFloat(string(arg[:min(len(arg), maxFloatBytes)]), 64)
	rounded := math.Ceil(seconds * 1000)
	switch {
	case err != nil || len(arg) > maxFloatBytes || math.IsNaN(seconds) || bytes.Contains(arg, []byte("_")):
		return 0, Error("ERR timeout is not a float or out of range")
	case rounded < 0:
		return 0, Error("ERR timeout is negative")
	case rounded >= float64(math.MaxInt64-nowMillis):
		return 0, Error("ERR timeout is out of range")
	default:
		return int64(rounded), nil
	}
}
