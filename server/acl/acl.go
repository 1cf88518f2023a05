// Package acl says who may connect, and what each user may do. It reads Redis's syntax
// for users, and no file.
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
	// definition tells whether a user has changed from one reading to the next.
	definition [sha256.Size]byte

	enabled, needsNoPassword bool
	passwords                [][sha256.Size]byte
	commands                 map[*command.Spec]bool
	keys, channels           patterns
}

type patterns struct {
	all  bool
	some [][]byte
}

func (p patterns) match(name []byte) bool {
	return p.all || slices.ContainsFunc(p.some, func(pattern []byte) bool { return glob.Match(pattern, name) })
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

// Guarded reports whether every user that is on needs a password.
func (us Users) Guarded() bool {
	for _, u := range us {
		if u.enabled && u.needsNoPassword {
			return false
		}
	}
	return true
}

// Login returns the user, or nil. Hashes are compared, so the time taken gives nothing away.
func (us Users) Login(name string, password []byte) *User {
	given, u := sha256.Sum256(password), us[name]
	if u != nil && u.enabled && (u.needsNoPassword || slices.ContainsFunc(u.passwords, func(known [sha256.Size]byte) bool {
		return subtle.ConstantTimeCompare(given[:], known[:]) == 1
	})) {
		return u
	}
	return nil
}

// Keeps reports whether u is still defined as it was.
func (us Users) Keeps(u *User) bool {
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
	if !u.keys.all && (spec.Is(command.EveryKey) || slices.ContainsFunc(spec.KeysOf(args), func(key []byte) bool { return !u.MayUse(key) })) {
		return errKey
	} else if u.channels.all {
		return nil
	}
	channels, allows := args[1:], u.channels.match
	switch spec.Name {
	case "publish":
		channels = args[1:2]
	case "subscribe":
	case "psubscribe": // as in Redis, the pattern itself must have been granted
		allows = func(pattern []byte) bool {
			return slices.ContainsFunc(u.channels.some, func(own []byte) bool { return slices.Equal(own, pattern) })
		}
	default:
		return nil
	}
	if slices.ContainsFunc(channels, func(channel []byte) bool { return !allows(channel) }) {
		return errChannel
	}
	return nil
}
