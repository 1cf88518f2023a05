package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

var errNotASize = errors.New("write a number of bytes, or a size such as 64KiB or 32MiB")

// A sizeFlag is a number of bytes, which may be written with a unit.
type sizeFlag int

// addSizeFlag is FlagSet.IntVar for a number of bytes.
func addSizeFlag(flags *pflag.FlagSet, bytes *int, name string, defaultBytes int, usage string) {
	*bytes = defaultBytes
	flags.Var((*sizeFlag)(bytes), name, usage)
}

func (*sizeFlag) Type() string { return "size" }

func (s *sizeFlag) String() string { return humanize.IBytes(uint64(*s)) }

func (s *sizeFlag) Set(text string) error {
	// A plain number is read as in every other flag, where 0x10000 and 65_536 are allowed.
	if bytes, err := strconv.ParseInt(text, 0, strconv.IntSize); err == nil && bytes >= 0 {
		*s = sizeFlag(bytes)
		return nil
	}
	// The library skips commas, and so would take 1,5MiB for 15 MiB.
	if strings.Contains(text, ",") {
		return errNotASize
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt {
		return errNotASize
	}
	*s = sizeFlag(bytes)
	return nil
}
