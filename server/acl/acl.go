// Package acl says who may connect, and what each user may do. It parses users from text in
// Redis's ACL syntax. It opens no file, and knows nothing of connections.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/rights"
)

// Default is the user of a client that names none.
const Default = "default"

// A User is never changed once it has been parsed.
type User struct {
	Name string
	// definition is a hash of the user's rules. It tells whether a reload has changed the user.
	definition [sha256.Size]byte

	enabled, needsNoPassword bool
	passwordHashes           [][sha256.Size]byte
	commands                 map[*command.Spec]bool
	scope                    rights.Scope
	// commandRules made commands. They start with +@all or -@all, and have one rule for each name.
	commandRules []string
	// skipsSanitizing is only for ACL LIST. In Redis it governs RESTORE, which is not here.
	skipsSanitizing bool
	// encodedRights is nil if the user may do everything.
	encodedRights []byte
}

// Users are all the users, by name.
type Users map[string]*User

// Anonymous returns the user of a client that has not logged in, or nil.
func (us Users) Anonymous() *User {
	if u := us[Default]; u != nil && u.enabled && u.needsNoPassword {
		return u
	}
	return nil
}

// AllNeedPassword reports whether every enabled user needs a password.
func (us Users) AllNeedPassword() bool {
	for _, u := range us {
		if u.enabled && u.needsNoPassword {
			return false
		}
	}
	return true
}

// Login returns the user with this name and password, or nil. It compares hashes, so the time that
// it takes gives nothing away.
func (us Users) Login(name string, password []byte) *User {
	given := sha256.Sum256(password)
	u := us[name]
	if u == nil || !u.enabled {
		return nil
	}
	isGiven := func(known [sha256.Size]byte) bool { return subtle.ConstantTimeCompare(given[:], known[:]) == 1 }
	if u.needsNoPassword || slices.ContainsFunc(u.passwordHashes, isGiven) {
		return u
	}
	return nil
}

// HasUnchanged reports whether u, which may be from before a reload, is still defined as it was.
func (us Users) HasUnchanged(u *User) bool {
	return us[u.Name] != nil && us[u.Name].definition == u.definition
}

// MayRun reports whether the user may run a command, on some keys.
func (u *User) MayRun(spec *command.Spec) bool { return spec.Is(command.NoAuth) || u.commands[spec] }

// MayUse reports whether the user has some right to a key, to read or to write it.
func (u *User) MayUse(key []byte) bool { return u.scope.Keys.Allow(nil, key, command.AnyAccess) }

// MayRead reports whether the user has the right to read a key, by whichever commands it may run.
func (u *User) MayRead(key []byte) bool { return u.scope.Keys.Allow(nil, key, command.ReadAccess) }

// WritablePatterns returns the keys that the user may write, unless that is all of them.
func (u *User) WritablePatterns() (some [][]byte, all bool) {
	if u.scope.Keys.AllowAll(command.WriteAccess) {
		return nil, true
	}
	return u.scope.Keys.PatternsFor(command.WriteAccess), false
}

// EncodedRights returns what the user's scripts take through the log, or nil if the user may do everything.
func (u *User) EncodedRights() []byte { return u.encodedRights }

// Check returns the reply to a command that the user may not send, or nil.
func (u *User) Check(spec *command.Spec, args [][]byte) error {
	if u.encodedRights == nil {
		return nil
	}
	if !u.MayRun(spec) {
		return rights.CommandError(u.Name, spec)
	}
	return u.scope.Check(nil, spec, args)
}

func (u *User) encodeRights(table *command.Table) []byte {
	var allowed, denied []string
	for _, parent := range table.All() {
		for _, spec := range append([]*command.Spec{parent}, parent.Subcommands...) {
			if u.MayRun(spec) {
				allowed = append(allowed, spec.Name)
			} else {
				denied = append(denied, spec.Name)
			}
		}
	}
	return rights.Encode(u.Name, u.scope, allowed, denied)
}
