package rights

import (
	"bytes"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/meter"
	"quorill/fsm/wire"
)

// A KeyGrant is access to the keys that match a glob pattern.
type KeyGrant struct {
	Pattern []byte
	Access  command.Access
}

// Keys are the keys that a user may read or write.
type Keys struct {
	Grants []KeyGrant
	// toAll is the access of the grant whose pattern is "*", if there is one.
	toAll command.Access
}

// Add grants access to a pattern, besides any that the same pattern has already.
func (k *Keys) Add(pattern []byte, access command.Access) {
	at := slices.IndexFunc(k.Grants, func(g KeyGrant) bool { return bytes.Equal(g.Pattern, pattern) })
	if at < 0 {
		at = len(k.Grants)
		k.Grants = append(k.Grants, KeyGrant{Pattern: pattern})
	}
	k.Grants[at].Access |= access
	k.noteIfAll(k.Grants[at])
}

func (k *Keys) noteIfAll(g KeyGrant) {
	if string(g.Pattern) == "*" {
		k.toAll = g.Access
	}
}

// AllowAll reports whether the user has this access to every key.
func (k *Keys) AllowAll(need command.Access) bool { return k.toAll.Covers(need) }

// Allow reports whether the user has this access to a key. As in Redis, one grant must give all of
// it. m may be nil.
func (k *Keys) Allow(m *meter.Meter, key []byte, need command.Access) bool {
	return k.AllowAll(need) || slices.ContainsFunc(k.Grants, func(g KeyGrant) bool {
		return g.Access.Covers(need) && glob.MatchMetered(m, g.Pattern, key)
	})
}

// PatternsFor returns the patterns of the keys to which the user has this access.
func (k *Keys) PatternsFor(need command.Access) (patterns [][]byte) {
	for _, g := range k.Grants {
		if g.Access.Covers(need) {
			patterns = append(patterns, g.Pattern)
		}
	}
	return patterns
}

func (k *Keys) allowCommand(m *meter.Meter, spec *command.Spec, args [][]byte) bool {
	if k.AllowAll(command.FullAccess) {
		return true
	}
	if spec.Is(command.EveryKey) {
		return k.AllowAll(spec.AccessTo(args, 0))
	}
	for nth, key := range spec.KeysOf(args) {
		if !k.Allow(m, key, spec.AccessTo(args, nth)) {
			return false
		}
	}
	return true
}

// appendTo encodes the grants.
//
//	count | pattern | access | pattern | access ...
func (k *Keys) appendTo(b []byte) []byte {
	b = wire.AppendUint(b, uint64(len(k.Grants)))
	for _, g := range k.Grants {
		b = wire.AppendBytes(b, g.Pattern)
		b = wire.AppendUint(b, uint64(g.Access))
	}
	return b
}

func readKeys(from *wire.Reader) (k Keys) {
	for range from.Count() {
		var g KeyGrant
		g.Pattern = from.Bytes()
		g.Access = command.Access(from.Uint())
		k.Grants = append(k.Grants, g)
		k.noteIfAll(g)
	}
	return k
}
