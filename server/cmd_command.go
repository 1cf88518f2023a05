package server

import (
	"bytes"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/resp"
)

func (c *conn) commandCount([][]byte) error {
	c.out.Int(int64(len(c.server.commands.All())))
	return nil
}

func (c *conn) commandList(args [][]byte) error {
	keep := func(*command.Spec) bool { return true }
	switch options := args[2:]; {
	case len(options) == 0:
	case len(options) != 3 || !command.Is(options[0], "filterby"):
		return command.ErrSyntax
	case command.Is(options[1], "module"):
		keep = func(*command.Spec) bool { return false }
	case command.Is(options[1], "aclcat"):
		category := "@" + strings.ToLower(string(options[2]))
		keep = func(s *command.Spec) bool { return slices.Contains(s.Categories(), category) }
	case command.Is(options[1], "pattern"):
		pattern := bytes.ToLower(options[2])
		keep = func(s *command.Spec) bool { return glob.Match(pattern, []byte(s.Name)) }
	default:
		return command.ErrSyntax
	}
	var names []string
	for _, parent := range c.server.commands.All() {
		for _, s := range append([]*command.Spec{parent}, parent.Subcommands...) {
			if keep(s) {
				names = append(names, s.Name)
			}
		}
	}
	c.out.Strings(names...)
	return nil
}

// namedSpecs returns the commands that args name from the third on, with nil for an
// unknown one, or all commands if they name none.
func (c *conn) namedSpecs(args [][]byte) []*command.Spec {
	if len(args) <= 2 {
		return slices.Clone(c.server.commands.All())
	}
	specs := make([]*command.Spec, len(args)-2)
	for i, name := range args[2:] {
		parent, sub, isSub := bytes.Cut(name, []byte("|"))
		if specs[i] = c.server.commands.Find(parent); isSub && specs[i] != nil {
			specs[i] = specs[i].Subcommand(sub)
		}
	}
	return specs
}

func (c *conn) commandInfo(args [][]byte) error {
	specs := c.namedSpecs(args)
	c.out.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			c.out.Null()
		} else {
			writeInfo(c.out, s)
		}
	}
	return nil
}

type label struct {
	name    string
	applies bool
}

func applicable(labels ...label) (names []string) {
	for _, l := range labels {
		if l.applies {
			names = append(names, l.name)
		}
	}
	return names
}

func flagNames(s *command.Spec) []string {
	return applicable(
		label{"write", s.Is(command.Write)}, label{"readonly", s.Is(command.Read)}, label{"denyoom", s.Is(command.Grows)},
		label{"admin", s.Is(command.Admin)}, label{"pubsub", s.Group == "pubsub"}, label{"blocking", s.Is(command.Blocking)}, label{"fast", s.Is(command.Fast)},
		label{"no_auth", s.Is(command.NoAuth)}, label{"movablekeys", s.Keys.Movable()})
}

func writeStatuses(out *resp.Writer, names ...string) {
	out.Set(len(names))
	for _, name := range names {
		out.Status(name)
	}
}

func writeInfo(out *resp.Writer, s *command.Spec) {
	out.Array(10)
	out.String(s.Name)
	out.Int(int64(s.Arity))
	writeStatuses(out, flagNames(s)...)
	fixedKeys := s.Keys
	if fixedKeys.Movable() {
		fixedKeys = command.Keys{}
	}
	out.Int(int64(fixedKeys.First))
	out.Int(int64(fixedKeys.Last))
	out.Int(min(int64(fixedKeys.First), keyStep(fixedKeys)))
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

func keyStep(keys command.Keys) int64 {
	if keys.Pairs {
		return 2
	}
	return 1
}

func writeKeySpecs(out *resp.Writer, s *command.Spec) {
	keys := s.Keys
	if keys.First == 0 {
		out.Set(0)
		return
	}
	out.Set(1)
	out.Map(3)
	if s.Is(command.Write) {
		writeStatuses(out.Field("flags"), "RW", "update")
	} else {
		writeStatuses(out.Field("flags"), "RO", "access")
	}
	lastKey, limit := keys.Last, 0
	if lastKey > 0 {
		lastKey -= keys.First
	}
	if out.Field("begin_search").Map(2); keys.Keyword == "" {
		out.Field("type").String("index")
		out.Field("spec").Map(1)
		out.Field("index").Int(int64(keys.First))
	} else {
		lastKey, limit = -1, 2
		out.Field("type").String("keyword")
		out.Field("spec").Map(2)
		out.Field("keyword").String(keys.Keyword)
		out.Field("startfrom").Int(int64(keys.First))
	}
	if out.Field("find_keys").Map(2); keys.Counted {
		out.Field("type").String("keynum")
		out.Field("spec").Map(3)
		out.Field("keynumidx").Int(0)
		out.Field("firstkey").Int(1)
		out.Field("keystep").Int(1)
		return
	}
	out.Field("type").String("range")
	out.Field("spec").Map(3)
	out.Field("lastkey").Int(int64(lastKey))
	out.Field("keystep").Int(keyStep(keys))
	out.Field("limit").Int(int64(limit))
}

func (c *conn) commandDocs(args [][]byte) error {
	writeDocs(c.out, slices.DeleteFunc(c.namedSpecs(args), func(s *command.Spec) bool { return s == nil }))
	return nil
}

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
			inner, optional := strings.CutPrefix(word, "[")
			if optional {
				out.Map(3)
				writeStatuses(out.Field("flags"), "optional")
				word = strings.TrimSuffix(inner, "]")
			} else {
				out.Map(2)
			}
			out.Field("name").String(word)
			out.Field("type").String("string")
		}
		if len(s.Subcommands) > 0 {
			writeDocs(out.Field("subcommands"), s.Subcommands)
		}
	}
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

func (c *conn) commandGetKeys(args [][]byte) error {
	args = args[2:]
	s := c.server.commands.Find(args[0])
	if s != nil && s.Subcommands != nil && len(args) > 1 {
		s = s.Subcommand(args[1])
	}
	switch {
	case s == nil:
		return command.Error("ERR Invalid command specified")
	case s.Keys.First == 0:
		return command.Error("ERR The command has no key arguments")
	case !s.Accepts(len(args)):
		return command.Error("ERR Invalid number of arguments specified for command")
	}
	keys := s.KeysOf(args)
	if len(keys) == 0 {
		return command.Error("ERR Invalid arguments specified for command")
	}
	c.out.Array(len(keys))
	for _, key := range keys {
		c.out.Bulk(key)
	}
	return nil
}
