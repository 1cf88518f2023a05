package acl

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"quorill/fsm/command"
	"quorill/fsm/rights"
)

// redisCategories are all of Redis's command categories. Some have no command here, and are
// accepted so that a file from Redis can be used as it is.
const redisCategories = "all keyspace read write set sortedset list hash string bitmap hyperloglog geo stream " +
	"pubsub admin fast slow blocking dangerous connection transaction scripting"

// Parse reads lines of "user name rule ...". An error never repeats what may be a password.
//
// If password is not empty, Parse adds a default user who has that password and may do everything.
// With neither a password nor any text, it adds one who needs no password.
func Parse(text, password string, table *command.Table) (Users, error) {
	users := Users{}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 || strings.HasPrefix(words[0], "#") {
			continue
		}
		u, err := parseUser(words, table)
		if err == nil && users[u.Name] != nil {
			err = fmt.Errorf("user %s is defined twice", u.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		users[u.Name] = u
	}
	switch {
	case text != "" && len(users) == 0:
		return nil, errors.New("it defines no user")
	case password != "" && users[Default] != nil:
		return nil, errors.New("it defines the user default, and so does --password-file: keep one of them")
	case password != "" || text == "":
		secret := "nopass"
		if password != "" {
			secret = ">" + password
		}
		users[Default], _ = parseUser([]string{"user", Default, "on", secret, "~*", "&*", "+@all"}, table)
	}
	return users, nil
}

func parseUser(words []string, table *command.Table) (*User, error) {
	if len(words) < 2 || words[0] != "user" {
		return nil, errors.New(`it must start with "user" and a name`)
	}
	name := words[1]
	// A line without a name may have a password in its place, which errors must not repeat.
	looksLikePassword := strings.ContainsAny(name[:1], "><#")
	if looksLikePassword || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return nil, errors.New("the user's name is missing, or has characters that do not print")
	}
	u := &User{
		Name:       name,
		definition: sha256.Sum256([]byte(strings.Join(words, " "))),
		commands:   map[*command.Spec]bool{},
	}
	for i, rule := range words[2:] {
		if err := u.apply(rule, table); err != nil {
			return nil, fmt.Errorf("word %d: %w", i+3, err)
		}
	}
	u.encodedRights = u.encodeRights(table)
	return u, nil
}

// expandAlias returns the basic form of a rule that Redis lets be written in two ways.
func expandAlias(rule string) string {
	switch strings.ToLower(rule) {
	case "allkeys":
		return "~*"
	case "allchannels":
		return "&*"
	case "allcommands":
		return "+@all"
	case "nocommands":
		return "-@all"
	}
	if pattern, ok := strings.CutPrefix(rule, "%RW~"); ok {
		return "~" + pattern
	}
	return rule
}

// apply changes the user by one rule. Later rules override earlier ones.
func (u *User) apply(rule string, table *command.Table) error {
	rule = expandAlias(rule)
	kind, rest := rule[0], rule[1:]
	switch kind {
	case '~':
		u.scope.Keys.Add([]byte(rest))
	case '&':
		u.scope.Channels.Add([]byte(rest))
	case '+', '-':
		return u.setCommands(strings.ToLower(rest), kind == '+', table)
	case '>', '<':
		return u.setPassword(sha256.Sum256([]byte(rest)), kind == '>')
	case '#', '!':
		hash, err := hex.DecodeString(rest)
		if err != nil || len(hash) != sha256.Size {
			return errors.New("a password's hash must be the 64 hexadecimal digits of its SHA-256, " +
				"and a comment needs a line of its own")
		}
		return u.setPassword([sha256.Size]byte(hash), kind == '#')
	case '%':
		return errors.New("keys for reading or writing only (%R~ and %W~) are not supported: " +
			"use ~pattern, and limit the commands")
	case '(':
		return errors.New("selectors, in parentheses, are not supported: define another user")
	default:
		return u.setFlag(strings.ToLower(rule))
	}
	return nil
}

func (u *User) setFlag(flag string) error {
	switch flag {
	case "on", "off":
		u.enabled = flag == "on"
	case "nopass", "resetpass":
		u.needsNoPassword = flag == "nopass"
		u.passwordHashes = nil
	case "resetkeys":
		u.scope.Keys = rights.Patterns{}
	case "resetchannels":
		u.scope.Channels = rights.Patterns{}
	case "reset":
		*u = User{Name: u.Name, definition: u.definition, commands: map[*command.Spec]bool{}}
	case "sanitize-payload", "skip-sanitize-payload":
		// Redis writes one of these for every user. They govern only RESTORE, which is not here.
	default:
		return errors.New("it is not a rule that is supported (it is not shown, in case it is a password)")
	}
	return nil
}

// setPassword adds a password to the user's if valid is set, and otherwise removes it.
func (u *User) setPassword(hash [sha256.Size]byte, valid bool) error {
	if hash == sha256.Sum256(nil) {
		return errors.New("the password is empty")
	}
	u.passwordHashes = slices.DeleteFunc(u.passwordHashes, func(old [sha256.Size]byte) bool { return old == hash })
	if valid {
		u.needsNoPassword = false
		u.passwordHashes = append(u.passwordHashes, hash)
	}
	return nil
}

// setCommands allows or forbids a command, a subcommand or, if name starts with @, a category.
func (u *User) setCommands(name string, allowed bool, table *command.Table) error {
	category, isCategory := strings.CutPrefix(name, "@")
	known := isCategory && slices.Contains(strings.Fields(redisCategories), category)
	for _, parent := range table.All() {
		for _, spec := range append([]*command.Spec{parent}, parent.Subcommands...) {
			inCategory := name == "@all" || isCategory && slices.Contains(spec.Categories(), name)
			if inCategory || name == parent.Name || name == spec.Name {
				u.commands[spec] = allowed
				known = true
			}
		}
	}
	if !known {
		return fmt.Errorf("there is no command or category %.40q", name)
	}
	return nil
}
