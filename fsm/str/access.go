package str

import (
	"slices"

	"quorill/fsm/command"
)

// setAccess is the command.AccessRule of SET, which reads only with GET. Like Redis, it takes even
// the value after IFEQ for that option.
func setAccess(args [][]byte, _ int) command.Access {
	if slices.ContainsFunc(args[3:], func(arg []byte) bool { return command.Is(arg, "get") }) {
		return command.FullAccess
	}
	return command.WriteAccess
}

// bitfieldAccess is the command.AccessRule of BITFIELD, which only reads if all its operations are GET.
func bitfieldAccess(args [][]byte, _ int) command.Access {
	rest := args[2:]
	for len(rest) > 0 {
		switch {
		case len(rest) >= 3 && command.Is(rest[0], "get"):
			rest = rest[3:]
		case len(rest) >= 2 && command.Is(rest[0], "overflow"):
			rest = rest[2:]
		default:
			return command.FullAccess
		}
	}
	return command.ReadAccess
}
