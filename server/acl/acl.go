// Package acl says who may connect, and what each user may do. It parses users from text in
// Redis's ACL syntax. It opens no file, and knows nothing of connections.
package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/glob"
)

// Default is the user of a client that names none.
const Default = "default"

const (
	errKey     command.Error = "NOPERM No permissions to access a key"
	errChannel command.Error = "NOPERM No permissions to access a channel"
)

// A User is never changed once it has been parsed.
type User struct {
	Name string
	// definition is a hash of the user's line. It tells whether a reload has changed the user.
	definition [sha256.Size]byte

	enabled, needsNoPassword bool
	passwordHashes           [][sha256.Size]byte
	commands                 map[*command.Spec]bool
	keys, channels           patterns
}

// patterns are the glob patterns of the keys or channels that a user may use.
type patterns struct {
	all  bool
	some [][]byte
}

func (p patterns) match(name []byte) bool {
	return p.all || slices.ContainsFunc(p.some, func(pattern []byte) bool { return glob.Match(pattern, name) })
}

// contains reports whether this very pattern was granted.
func (p patterns) contains(pattern []byte) bool {
	return slices.ContainsFunc(p.some, func(granted []byte) bool { return slices.Equal(granted, pattern) })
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

// MayUse reports whether the user may name a key.
func (u *User) MayUse(key []byte) bool { return u.keys.match(key) }

// KeyPatterns returns the keys that the user may name, unless that is all of them.
func (u *User) KeyPatterns() (some [][]byte, all bool) { return u.keys.some, u.keys.all }

// Check returns the reply to a command that the user may not send, or nil.
func (u *User) Check(spec *command.Spec, args [][]byte) error {
	if !u.MayRun(spec) {
		return command.Errorf("NOPERM User %s has no permissions to run the '%s' command", u.Name, spec.Name)
	}
	if !u.mayUseKeysOf(spec, args) {
		return errKey
	}
	if !u.mayUseChannelsOf(spec, args) {
		return errChannel
	}
	return nil
}

func (u *User) mayUseKeysOf(spec *command.Spec, args [][]byte) bool {
	if u.keys.all {
		return true
	}
	return !spec.Is(command.EveryKey) && every(spec.KeysOf(args), u.keys.match)
}

func (u *User) mayUseChannelsOf(spec *command.Spec, args [][]byte) bool {
	if u.channels.all {
		return true
	}
	switch spec.Name {
	case "publish", "spublish":
		return u.channels.match(args[1])
	case "subscribe", "ssubscribe":
		return every(args[1:], u.channels.match)
	case "psubscribe": // as in Redis, the pattern itself must have been granted
		return every(args[1:], u.channels.contains)
	default:
		return true
	}
}

func every(names [][]byte, allowed func(name []byte) bool) bool {
	return !slices.ContainsFunc(names, func(name []byte) bool { return !allowed(name) })
}
