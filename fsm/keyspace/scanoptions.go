package keyspace

import (
	"quorill/fsm/command"
	"quorill/fsm/glob"
)

// ScanOptions are the options of SCAN, HSCAN, SSCAN and ZSCAN.
type ScanOptions struct {
	// Count is about how many names one call looks at.
	Count int64
	// NoValues is for HSCAN only.
	NoValues bool

	pattern []byte
	// typeName is for SCAN only, and nil for any type.
	typeName []byte
}

// ParseCursor reads the cursor of a scan.
func ParseCursor(arg []byte) (uint64, error) {
	cursor, ok := command.Uint(arg)
	if !ok {
		return 0, command.Error("ERR invalid cursor")
	}
	return cursor, nil
}

// ParseScanOptions reads what follows the cursor in a scan of a value of type t, or of the keys if t is None.
func ParseScanOptions(args [][]byte, t Type) (o ScanOptions, err error) {
	o = ScanOptions{Count: 10, pattern: []byte("*")}
	for len(args) > 0 {
		taken := 2
		switch {
		case command.Is(args[0], "novalues") && t == Hash:
			o.NoValues = true
			taken = 1
		case command.Is(args[0], "novalues"):
			return o, command.Error("ERR NOVALUES option can only be used in HSCAN")
		case len(args) < 2:
			return o, command.ErrSyntax
		case command.Is(args[0], "count"):
			o.Count, err = command.Int(args[1])
			if err != nil {
				return o, err
			}
			if o.Count < 1 {
				return o, command.ErrSyntax
			}
		case command.Is(args[0], "match"):
			o.pattern = args[1]
		case command.Is(args[0], "type") && t == None:
			o.typeName = args[1]
		default:
			return o, command.ErrSyntax
		}
		args = args[taken:]
	}
	return o, nil
}

// Matches reports whether name fits the pattern of MATCH.
func (o ScanOptions) Matches(c *command.Call, name []byte) bool {
	return glob.MatchMetered(c.Tx.Meter, o.pattern, name)
}
