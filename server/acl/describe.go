package acl

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"quorill/fsm/command"
)

// List returns the reply to ACL LIST: a line for each user, as Redis writes it, but without the
// hashes of the passwords.
func (us Users) List() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(us)) {
		u := us[name]
		words := slices.Concat([]string{"user", name}, u.flagRules(), u.keyRules(), u.channelRules(), u.commandRules)
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

// Digest returns a hash that is equal for equal sets of users. It derives from their passwords.
func (us Users) Digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(us)) {
		hash.Write(us[name].definition[:])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// hashDefinition returns a hash of all that defines the user. It does not depend on how a rule is
// spelt, or on the order of rules that cannot override each other. It takes the rules on commands and
// not their effect, which differs between releases that have different commands.
func (u *User) hashDefinition() [sha256.Size]byte {
	unordered := slices.Concat(u.loginRules(), u.keyRules(), u.channelRules())
	for _, hash := range u.passwordHashes {
		unordered = append(unordered, "#"+hex.EncodeToString(hash[:]))
	}
	slices.Sort(unordered)
	words := slices.Concat([]string{u.Name}, unordered, sortEachRun(u.commandRules))
	return sha256.Sum256([]byte(strings.Join(words, " ")))
}

// sortEachRun sorts each run of grants, and each run of denials.
func sortEachRun(rules []string) []string {
	sorted := slices.Clone(rules)
	start := 0
	for end := 1; end <= len(sorted); end++ {
		if end == len(sorted) || sorted[end][0] != sorted[start][0] {
			slices.Sort(sorted[start:end])
			start = end
		}
	}
	return sorted
}

func (u *User) loginRules() []string {
	rules := []string{"off"}
	if u.enabled {
		rules[0] = "on"
	}
	if u.needsNoPassword {
		rules = append(rules, "nopass")
	}
	return rules
}

func (u *User) flagRules() []string {
	if u.skipsSanitizing {
		return append(u.loginRules(), "skip-sanitize-payload")
	}
	return append(u.loginRules(), "sanitize-payload")
}

func (u *User) keyRules() (rules []string) {
	if u.scope.Keys.AllowAll(command.FullAccess) {
		return []string{"~*"}
	}
	prefixes := map[command.Access]string{command.ReadAccess: "%R~", command.WriteAccess: "%W~", command.FullAccess: "~"}
	for _, grant := range u.scope.Keys.Grants {
		rules = append(rules, prefixes[grant.Access]+string(grant.Pattern))
	}
	return rules
}

func (u *User) channelRules() []string {
	if u.scope.Channels.All {
		return []string{"&*"}
	}
	rules := []string{"resetchannels"}
	for _, pattern := range u.scope.Channels.List {
		rules = append(rules, "&"+string(pattern))
	}
	return rules
}
