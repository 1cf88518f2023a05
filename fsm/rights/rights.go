// Package rights checks a command against what a user may do. The server checks the commands that
// clients send, and the state machine those that scripts run. It knows nothing of passwords or of
// where users are defined.
package rights

import (
	"bytes"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/meter"
	"quorill/fsm/wire"
)

const (
	errKey     command.Error = "NOPERM No permissions to access a key"
	errChannel command.Error = "NOPERM No permissions to access a channel"
)

// CommandError is the reply to a command that the user may not run at all.
func CommandError(user string, spec *command.Spec) error {
	return command.Errorf("NOPERM User %s has no permissions to run the '%s' command", user, spec.Name)
}

// Patterns are the glob patterns of the channels that a user may use, or of the keys that a command may change.
type Patterns struct {
	// All is set if one of the patterns is "*".
	All  bool
	List [][]byte
}

// Add grants a pattern.
func (p *Patterns) Add(pattern []byte) {
	p.All = p.All || string(pattern) == "*"
	p.List = append(p.List, pattern)
}

// Match reports whether the user may use a name. m may be nil.
func (p Patterns) Match(m *meter.Meter, name []byte) bool {
	return p.All || slices.ContainsFunc(p.List, func(pattern []byte) bool { return glob.MatchMetered(m, pattern, name) })
}

func (p Patterns) matchEach(m *meter.Meter, names [][]byte) bool {
	return !slices.ContainsFunc(names, func(name []byte) bool { return !p.Match(m, name) })
}

// Contain reports whether this very pattern was granted.
func (p Patterns) Contain(pattern []byte) bool {
	return slices.ContainsFunc(p.List, func(granted []byte) bool { return bytes.Equal(granted, pattern) })
}

func (p Patterns) containEach(patterns [][]byte) bool {
	for _, pattern := range patterns {
		if !p.Contain(pattern) {
			return false
		}
	}
	return true
}

// A Scope is the keys and channels that a user may use.
type Scope struct {
	Keys     Keys
	Channels Patterns
}

// Check returns the reply to a command that names something outside the scope, or nil. m may be nil.
func (s *Scope) Check(m *meter.Meter, spec *command.Spec, args [][]byte) error {
	if !s.Keys.allowCommand(m, spec, args) {
		return errKey
	}
	if !s.Channels.All && !s.hasChannelsOf(m, spec, args) {
		return errChannel
	}
	return nil
}

func (s *Scope) hasChannelsOf(m *meter.Meter, spec *command.Spec, args [][]byte) bool {
	switch spec.Name {
	case "publish", "spublish":
		return s.Channels.Match(m, args[1])
	case "subscribe", "ssubscribe":
		return s.Channels.matchEach(m, args[1:])
	case "psubscribe": // as in Redis, the pattern itself must have been granted
		return s.Channels.containEach(args[1:])
	default:
		return true
	}
}

// Rights are all that one user may do. Users are configured on each node, so a script takes its user's
// rights along through the log.
type Rights struct {
	User string
	Scope
	// names has commands between spaces, so that it is searched without being decoded. They are those that
	// the user may run if listsAllowed is set, and otherwise those that it may not.
	names        []byte
	listsAllowed bool
}

// Encode returns a user's rights, given the names of the commands that it may and may not run. It keeps
// the shorter list. The result is nil if the user may do everything.
//
//	user | key grants | channel patterns | listsAllowed | " name name ... "
func Encode(user string, scope Scope, allowed, denied []string) []byte {
	if scope.Keys.AllowAll(command.FullAccess) && scope.Channels.All && len(denied) == 0 {
		return nil
	}
	listsAllowed := len(allowed) < len(denied)
	names := denied
	if listsAllowed {
		names = allowed
	}
	b := wire.AppendBytes(nil, user)
	b = scope.Keys.appendTo(b)
	b = wire.AppendList(b, scope.Channels.List)
	b = wire.AppendBool(b, listsAllowed)
	for _, name := range names {
		b = append(append(b, ' '), name...)
	}
	return append(b, ' ')
}

// Decode reads what Encode wrote. The result points into encoded.
func Decode(encoded []byte) *Rights {
	from := wire.NewReader(encoded)
	r := &Rights{User: string(from.Bytes())}
	r.Keys = readKeys(from)
	for range from.Count() {
		r.Channels.Add(from.Bytes())
	}
	r.listsAllowed = from.Bool()
	r.names = from.Rest()
	return r
}

// Check returns the reply to a command that the user may not run, or nil. Nil rights allow everything.
func (r *Rights) Check(m *meter.Meter, spec *command.Spec, args [][]byte) error {
	if r == nil {
		return nil
	}
	const searchedBytesPerUnit = 256
	m.Charge(meter.Step + len(r.names)/searchedBytesPerUnit + len(r.Keys.Grants)*len(args)/meter.ComparisonsPerUnit)
	isListed := bytes.Contains(r.names, []byte(" "+spec.Name+" "))
	if isListed != r.listsAllowed {
		return CommandError(r.User, spec)
	}
	return r.Scope.Check(m, spec, args)
}
