package command

import (
	"strings"

	"quorill/fsm/resp"
)

// Container returns a command made of subcommands, with a HELP that lists them.
func Container(name, group, summary string, subcommands ...*Spec) *Spec {
	help := &Spec{Name: name + "|help", Arity: 2, Summary: "Lists the subcommands."}
	s := &Spec{Name: name, Arity: -2, Group: group, Summary: summary, Subcommands: append(subcommands, help)}
	for _, sub := range s.Subcommands {
		sub.Group = group
	}
	return s
}

// InGroup sets the Group of the specs, and returns them.
func InGroup(group string, specs ...*Spec) []*Spec {
	for _, s := range specs {
		s.Group = group
	}
	return specs
}

// Since marks commands as brought by a behaviour version, except those whose row names a later one.
func Since(behaviour uint64, specs ...*Spec) []*Spec {
	for _, s := range specs {
		s.Since = max(s.Since, behaviour)
	}
	return specs
}

// WriteHelp writes the reply to the HELP of a Container.
func (s *Spec) WriteHelp(out *resp.Writer) {
	out.Array(1 + 2*len(s.Subcommands))
	out.Status(s.Title() + " <subcommand> [<argument> ...], one of:")
	for _, sub := range s.Subcommands {
		out.Status(strings.TrimSpace(sub.Title()[len(s.Name):] + " " + sub.Syntax))
		out.Status("    " + sub.Summary)
	}
}
