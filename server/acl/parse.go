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
	u := newUser(name)
	for i, rule := range words[2:] {
		if err := u.apply(rule, table); err != nil {
			return nil, fmt.Errorf("word %d: %w", i+3, err)
		}
	}
	u.definition = u.hashDefinition()
	u.encodedRights = u.encodeRights(table)
	return u, nil
}

// newUser returns a user who is disabled, and has no rights.
func newUser(name string) *User {
	return &User{Name: name, commands: map[*command.Spec]bool{}, commandRules: []string{"-@all"}}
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
	return rule
}

// apply changes the user by one rule. Later rules override earlier ones.
func (u *User) apply(rule string, table *command.Table) error {
	rule = expandAlias(rule)
	kind, rest := rule[0], rule[1:]
	switch kind {
	case '~':
		u.scope.Keys.Add([]byte(rest), command.FullAccess)
	case '&':
		if !u.scope.Channels.Contain([]byte(rest)) {
			u.scope.Channels.Add([]byte(rest))
		}
	case '+', '-':
		return u.setCommands(strings.ToLower(rule), table)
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
		return u.addKeys(rest)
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
		u.scope.Keys = rights.Keys{}
	case "resetchannels":
		u.scope.Channels = rights.Patterns{}
	case "reset":
		*u = *newUser(u.Name)
	case "sanitize-payload", "skip-sanitize-payload":
		u.skipsSanitizing = flag == "skip-sanitize-payload"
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

// addKeys applies a rule such as %R~pattern, given what follows its percent sign.
func (u *User) addKeys(rule string) error {
	kinds := map[string]command.Access{
		"R": command.ReadAccess, "W": command.WriteAccess, "RW": command.FullAccess, "WR": command.FullAccess,
	}
	letters, pattern, hasPattern := strings.Cut(rule, "~")
	access, isKnown := kinds[strings.ToUpper(letters)]
	if !hasPattern || !isKnown {
		return errors.New("a rule that starts with % must be %R~pattern, %W~pattern or %RW~pattern")
	}
	u.scope.Keys.Add([]byte(pattern), access)
	return nil
}

// setCommands applies a rule that allows or forbids a command, a subcommand or an @category.
func (u *User) setCommands(rule string, table *command.Table) error {
	allowed, name := rule[0] == '+', rule[1:]
	specs := specsNamed(name, table)
	if len(specs) == 0 {
		if err := checkUnmatched(name, allowed, table); err != nil {
			return err
		}
	}
	for _, spec := range specs {
		u.commands[spec] = allowed
	}
	isOverridden := func(earlier string) bool {
		return name == "@all" || earlier[1:] == name || strings.HasPrefix(earlier[1:], name+"|")
	}
	u.commandRules = slices.DeleteFunc(u.commandRules, isOverridden)
	u.commandRules = append(u.commandRules, rule)
	return nil
}

// specsNamed returns the commands and subcommands that a name in a rule stands for.
func specsNamed(name string, table *command.Table) (specs []*command.Spec) {
	isCategory := strings.HasPrefix(name, "@")
	for _, parent := range table.All() {
		for _, spec := range append([]*command.Spec{parent}, parent.Subcommands...) {
			inCategory := name == "@all" || isCategory && slices.Contains(spec.Categories(), name)
			if inCategory || name == parent.Name || name == spec.Name {
				specs = append(specs, spec)
			}
		}
	}
	return specs
}

// checkUnmatched returns nil if a rule whose name matches no command here may be left without effect.
func checkUnmatched(name string, allowed bool, table *command.Table) error {
	if name == "" {
		return errors.New("a + or - needs a command after it; if this is the dash that sha256sum prints, remove it")
	}
	if isOnlyInRedis(name) {
		return nil
	}
	// Redis can also allow a command with one first argument only, as in +debug|sleep.
	parent, _, hasArgument := strings.Cut(name, "|")
	if allowed && hasArgument {
		if isOnlyInRedis(parent) {
			return nil
		}
		if spec := table.Find([]byte(parent)); spec != nil && spec.Subcommands == nil {
			return fmt.Errorf("a command cannot be allowed with one first argument only: write +%s", parent)
		}
	}
	return fmt.Errorf("there is no command or category %.40q, here or in Redis", name)
}
