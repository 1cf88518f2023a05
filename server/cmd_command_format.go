package server

// This file writes a command's description in the formats of COMMAND INFO and COMMAND DOCS.

import (
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// A namedFlag is a flag by the name that Redis gives it.
type namedFlag struct {
	name  string
	isSet bool
}

func namesOfSet(flags ...namedFlag) (names []string) {
	for _, f := range flags {
		if f.isSet {
			names = append(names, f.name)
		}
	}
	return names
}

func flagNames(s *command.Spec) []string {
	return namesOfSet(
		namedFlag{"write", s.CountsAsWrite()},
		namedFlag{"readonly", s.CountsAsRead()},
		namedFlag{"denyoom", s.Is(command.Grows)},
		namedFlag{"admin", s.Is(command.Admin)},
		namedFlag{"pubsub", s.Group == "pubsub"},
		namedFlag{"blocking", s.Is(command.Blocking)},
		namedFlag{"fast", s.Is(command.Fast)},
		namedFlag{"no_auth", s.Is(command.NoAuth)},
		namedFlag{"movablekeys", s.Keys.Movable() || s.Keys.More != nil},
	)
}

// writeStatuses writes a set of simple strings.
func writeStatuses(out *resp.Writer, names ...string) {
	out.Set(len(names))
	for _, name := range names {
		out.Status(name)
	}
}

// writeInfo writes one command's part of the reply to COMMAND INFO.
func writeInfo(out *resp.Writer, s *command.Spec) {
	out.Array(10)
	out.String(s.Name)
	out.Int(int64(s.Arity))
	writeStatuses(out, flagNames(s)...)
	fixedKeys := routingKeys(s)
	if fixedKeys.Movable() {
		fixedKeys = command.Keys{}
	}
	out.Int(int64(fixedKeys.First))
	out.Int(int64(fixedKeys.Last))
	out.Int(keyStep(fixedKeys))
	writeStatuses(out, s.Categories()...)
	out.Set(0) // tips
	writeKeySpecs(out, s)
	if len(s.Subcommands) == 0 {
		out.Set(0)
		return
	}
	out.Array(len(s.Subcommands))
	for _, sub := range s.Subcommands {
		writeInfo(out, sub)
	}
}

// routingKeys returns the arguments by which a client of Redis Cluster chooses a node. Those are
// the command's keys, or else its shard channels.
func routingKeys(s *command.Spec) command.Keys {
	switch s.Name {
	case "spublish":
		return command.Keys{First: 1, Last: 1}
	case "ssubscribe", "sunsubscribe":
		return command.Keys{First: 1, Last: -1}
	default:
		return s.Keys
	}
}

func keyStep(keys command.Keys) int64 {
	switch {
	case keys.First == 0:
		return 0
	case keys.Pairs:
		return 2
	default:
		return 1
	}
}

// writeKeySpecs writes Redis's key specifications, which say where the keys begin and how to find the rest.
func writeKeySpecs(out *resp.Writer, s *command.Spec) {
	keys := routingKeys(s)
	switch {
	case keys.First == 0:
		out.Set(0)
	case s.Keys.First == 0:
		out.Set(1)
		writeKeySpec(out, keys, "not_key")
	case s.Group == "sorted-set" && keys.More != nil:
		// A command such as ZUNIONSTORE has its destination, and then a count of its sources.
		out.Set(2)
		writeKeySpec(out, keys, "OW", "update")
		writeKeySpec(out, command.Keys{First: 2, Counted: true}, "RO", "access")
	case s.Is(command.Write) && !s.CountsAsRead():
		out.Set(1)
		writeKeySpec(out, keys, "RW", "update")
	default:
		out.Set(1)
		writeKeySpec(out, keys, "RO", "access")
	}
}

func writeKeySpec(out *resp.Writer, keys command.Keys, flags ...string) {
	out.Map(3)
	writeStatuses(out.Field("flags"), flags...)
	writeBeginSearch(out.Field("begin_search"), keys)
	writeFindKeys(out.Field("find_keys"), keys)
}

func writeBeginSearch(out *resp.Writer, keys command.Keys) {
	out.Map(2)
	if keys.Keyword == "" {
		out.Field("type").String("index")
		out.Field("spec").Map(1)
		out.Field("index").Int(int64(keys.First))
		return
	}
	out.Field("type").String("keyword")
	out.Field("spec").Map(2)
	out.Field("keyword").String(keys.Keyword)
	out.Field("startfrom").Int(int64(keys.First))
}

func writeFindKeys(out *resp.Writer, keys command.Keys) {
	out.Map(2)
	if keys.Counted {
		out.Field("type").String("keynum")
		out.Field("spec").Map(3)
		out.Field("keynumidx").Int(0)
		out.Field("firstkey").Int(1)
		out.Field("keystep").Int(keyStep(keys))
		return
	}
	lastKey := keys.Last
	limit := 0
	switch {
	case keys.Keyword != "":
		// The keys are the first half of all the arguments after the keyword.
		lastKey = -1
		limit = 2
	case lastKey > 0:
		lastKey -= keys.First // Redis counts it from the first key
	}
	out.Field("type").String("range")
	out.Field("spec").Map(3)
	out.Field("lastkey").Int(int64(lastKey))
	out.Field("keystep").Int(keyStep(keys))
	out.Field("limit").Int(int64(limit))
}

// writeDocs writes the reply to COMMAND DOCS.
func writeDocs(out *resp.Writer, specs []*command.Spec) {
	out.Map(len(specs))
	for _, s := range specs {
		words := syntaxWords(s.Syntax)
		out.Field(s.Name).Map(2 + min(1, len(words)) + min(1, len(s.Subcommands)))
		out.Field("summary").String(s.Summary)
		out.Field("group").String(s.Group)
		if len(words) > 0 {
			out.Field("arguments").Array(len(words))
		}
		for _, word := range words {
			writeArgumentDoc(out, word)
		}
		if len(s.Subcommands) > 0 {
			writeDocs(out.Field("subcommands"), s.Subcommands)
		}
	}
}

// writeArgumentDoc describes one word of a command's syntax. A word in brackets is optional.
func writeArgumentDoc(out *resp.Writer, word string) {
	if inner, optional := strings.CutPrefix(word, "["); optional {
		out.Map(3)
		writeStatuses(out.Field("flags"), "optional")
		word = strings.TrimSuffix(inner, "]")
	} else {
		out.Map(2)
	}
	out.Field("name").String(word)
	out.Field("type").String("string")
}

// syntaxWords splits a syntax at the spaces outside brackets. redis-cli shows the
// pieces as its hints.
func syntaxWords(syntax string) []string {
	depth := 0
	return strings.FieldsFunc(syntax, func(r rune) bool {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		return r == ' ' && depth == 0
	})
}
