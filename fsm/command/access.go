package command

// Access is what a user may do with a key, or what a command needs of one. Users' rules depend on
// what each command needs, so that is as in Redis. There, reading means to return stored data, and
// not merely a length or a count.
type Access uint8

// The kinds of access.
const (
	ReadAccess Access = 1 << iota
	WriteAccess
	FullAccess = ReadAccess | WriteAccess
	// AnyAccess is needed by a command for which either right is enough.
	AnyAccess Access = 0
)

// Covers reports whether the granted access a is enough for a command's need.
func (a Access) Covers(need Access) bool { return a != 0 && a&need == need }

// An AccessRule gives what a command needs of its nth key, counted from zero.
type AccessRule func(args [][]byte, nth int) Access

// Inspects is the rule of a command that gives only a key's existence, type or size.
func Inspects([][]byte, int) Access { return AnyAccess }

// Reads is the rule of a command that returns what its keys hold.
func Reads([][]byte, int) Access { return ReadAccess }

// ReadsAndWrites is the rule of a command that changes its keys, and returns some of what they held.
func ReadsAndWrites([][]byte, int) Access { return FullAccess }

// Moves is the rule of a command that takes data out of its first key, and puts it in another.
func Moves(_ [][]byte, nth int) Access {
	if nth == 0 {
		return FullAccess
	}
	return WriteAccess
}

// Stores is the rule of a command that reads its other keys, and puts a result in the first.
func Stores(_ [][]byte, nth int) Access {
	if nth == 0 {
		return WriteAccess
	}
	return ReadAccess
}

// AccessTo returns what the command needs of the nth key that KeysOf gives.
func (s *Spec) AccessTo(args [][]byte, nth int) Access {
	switch {
	case s.Access != nil:
		return s.Access(args, nth)
	case s.Is(Write):
		return WriteAccess
	default:
		return ReadAccess
	}
}
