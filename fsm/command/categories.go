package command

import (
	"slices"
	"strings"
)

// Categories returns the command's ACL categories. Users' rules depend on them, so they
// are those that Redis gives it.
func (s *Spec) Categories() (names []string) {
	inDataGroup := slices.Contains([]string{"stream", "list", "string", "bitmap", "hash", "set", "sorted-set", "pubsub"}, s.Group)
	ofData := inDataGroup && s.Subcommands == nil && s.Name != "pubsub|help"
	fast := s.Is(Fast) || s.Name == "digest"
	for _, c := range []struct {
		name    string
		applies bool
	}{
		{"@keyspace", s.Group == "generic" && s.Subcommands == nil || s.Group == "server" && s.Is(AnyKey|Write)},
		{"@read", s.Is(Read) && s.Name != "time" && s.Group != "scripting"},
		{"@write", s.CountsAsWrite()},
		{"@" + strings.ReplaceAll(s.Group, "-", ""), ofData},
		{"@admin", s.Is(Admin)},
		{"@fast", fast},
		{"@slow", !fast},
		{"@blocking", s.Is(Blocking)},
		{"@dangerous", s.Is(Admin | Dangerous)},
		{"@connection", s.Group == "connection" && s.Subcommands == nil || s.Is(Connection)},
		{"@transaction", s.Group == "transactions"},
		{"@scripting", s.Group == "scripting" && s.Subcommands == nil},
	} {
		if c.applies {
			names = append(names, c.name)
		}
	}
	return names
}

// CountsAsWrite reports whether Redis gives a command the flag "write". A command on scripts lacks it,
// since that is asked of each command that a script runs.
func (s *Spec) CountsAsWrite() bool { return s.Is(Write) && s.Group != "scripting" }

// CountsAsRead reports whether Redis gives a command the flag "readonly".
func (s *Spec) CountsAsRead() bool {
	if s.Group == "scripting" {
		return s.Is(RunsScript) && !s.Is(Takes)
	}
	return s.Is(Read)
}
