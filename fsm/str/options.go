package str

import (
	"bytes"
	"fmt"

	"github.com/zeebo/xxh3"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
)

// digestLength is the number of hexadecimal digits in a digest.
const digestLength = 16

func (s value) digest() string { return fmt.Sprintf("%0*x", digestLength, s.hash()) }

func (s value) hash() uint64 {
	if !s.chunked() {
		return xxh3.Hash(s.bytes())
	}
	hasher := xxh3.New()
	for b := range s.reader().bytes(0, s.sizeBytes) {
		_, _ = hasher.Write(b) // it cannot fail
	}
	return hasher.Sum64()
}

// A comparison is one of the conditions IFEQ, IFNE, IFDEQ and IFDNE.
type comparison struct {
	byDigest, wantsEqual bool
	// with is the string or the digest that the client gave.
	with []byte
}

// parseComparison reads the condition that args start with, which takes two of them.
func parseComparison(args [][]byte) (test comparison, known bool) {
	switch {
	case len(args) < 2:
		return comparison{}, false
	case command.Is(args[0], "ifeq"):
		return comparison{wantsEqual: true, with: args[1]}, true
	case command.Is(args[0], "ifne"):
		return comparison{with: args[1]}, true
	case command.Is(args[0], "ifdeq"):
		return comparison{byDigest: true, wantsEqual: true, with: args[1]}, true
	case command.Is(args[0], "ifdne"):
		return comparison{byDigest: true, with: args[1]}, true
	default:
		return comparison{}, false
	}
}

func (test comparison) isSameKind(other comparison) bool {
	return test.byDigest == other.byDigest && test.wantsEqual == other.wantsEqual
}

// evaluate reports whether the condition holds. Hashing a long string is much work, so it may set
// c.Yielded instead.
func (test comparison) evaluate(c *command.Call, s value) (bool, error) {
	if !s.exists() {
		return !test.wantsEqual, nil
	}
	if !test.byDigest {
		isEqual := len(test.with) == s.sizeBytes && bytes.Equal(s.bytes(), test.with)
		return isEqual == test.wantsEqual, nil
	}
	if len(test.with) != digestLength {
		return false, command.Errorf("ERR must be exactly %d hexadecimal characters", digestLength)
	}
	work := command.WorkOfBytes(s.sizeBytes)
	yielded := c.YieldIfOver(work)
	if yielded {
		return false, nil
	}
	c.Work += work
	return command.Is(test.with, s.digest()) == test.wantsEqual, nil
}

// An expiryOption is EX, PX, EXAT or PXAT with its time, or else the word that a command allows in
// their place: KEEPTTL for SET, and PERSIST for GETEX.
type expiryOption struct {
	form           keyspace.TimeForm
	time           []byte
	hasAlternative bool
}

func (e *expiryOption) hasTime() bool { return e.form.UnitMillis != 0 }

// parse reads the option that args start with, and returns how many it took: none if it is not
// about expiry, or conflicts with an earlier one.
func (e *expiryOption) parse(args [][]byte, alternative string) (taken int) {
	if command.Is(args[0], alternative) && !e.hasTime() {
		e.hasAlternative = true
		return 1
	}
	form, known := parseTimeForm(args[0])
	if !known || len(args) < 2 || e.hasAlternative || e.hasTime() && e.form != form {
		return 0
	}
	e.form = form
	e.time = args[1]
	return 2
}

func parseTimeForm(word []byte) (form keyspace.TimeForm, known bool) {
	switch {
	case command.Is(word, "ex"):
		return keyspace.TimeForm{UnitMillis: 1000}, true
	case command.Is(word, "px"):
		return keyspace.TimeForm{UnitMillis: 1}, true
	case command.Is(word, "exat"):
		return keyspace.TimeForm{UnitMillis: 1000, Absolute: true}, true
	case command.Is(word, "pxat"):
		return keyspace.TimeForm{UnitMillis: 1, Absolute: true}, true
	default:
		return keyspace.TimeForm{}, false
	}
}

// millis returns the Unix time that was given, or zero.
func (e *expiryOption) millis(c *command.Call) (int64, error) {
	if !e.hasTime() {
		return 0, nil
	}
	n, err := command.Int(e.time)
	if err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, keyspace.BadExpiry(c)
	}
	return e.form.Millis(c, n)
}
