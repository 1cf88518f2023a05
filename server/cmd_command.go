package server

import (
	"bytes"
	"slices"
	"strings"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/resp"
)

// tableCommands answers COMMAND, which describes the command table. Client libraries use it to find
// the keys of a command, and redis-cli for its hints.
type tableCommands struct {
	table *command.Table
	out   *resp.Writer
}

func tableCommandsOf(c *conn) tableCommands {
	return tableCommands{table: c.port.commands.Table, out: c.replies.Writer}
}

func (h tableCommands) count([][]byte) error {
	h.out.Int(int64(len(h.table.All())))
	return nil
}

func (h tableCommands) list(args [][]byte) error {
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
	for _, parent := range h.table.All() {
		for _, s := range append([]*command.Spec{parent}, parent.Subcommands...) {
			if keep(s) {
				names = append(names, s.Name)
			}
		}
	}
	h.out.Strings(names...)
	return nil
}

// namedSpecs returns the commands that args name from the third on, with nil for an
// unknown one, or all commands if they name none.
func (h tableCommands) namedSpecs(args [][]byte) []*command.Spec {
	if len(args) <= 2 {
		return slices.Clone(h.table.All())
	}
	specs := make([]*command.Spec, len(args)-2)
	for i, name := range args[2:] {
		parent, sub, isSub := bytes.Cut(name, []byte("|"))
		specs[i] = h.table.Find(parent)
		if isSub && specs[i] != nil {
			specs[i] = specs[i].Subcommand(sub)
		}
	}
	return specs
}

func (h tableCommands) info(args [][]byte) error {
	specs := h.namedSpecs(args)
	h.out.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			h.out.Null()
		} else {
			writeInfo(h.out, s)
		}
	}
	return nil
}

func (h tableCommands) docs(args [][]byte) error {
	known := slices.DeleteFunc(h.namedSpecs(args), func(s *command.Spec) bool { return s == nil })
	writeDocs(h.out, known)
	return nil
}

func (h tableCommands) getKeys(args [][]byte) error {
	args = args[2:]
	s := h.table.Find(args[0])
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
	if len(keys) == 0 && !s.Is(command.RunsScript) {
		return command.Error("ERR Invalid arguments specified for command")
	}
	h.out.Array(len(keys))
	for _, key := range keys {
		h.out.Bulk(key)
	}
	return nil
}
