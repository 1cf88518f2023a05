// Package command describes commands and gives their handlers what they may use: the arguments, the
// state, the log's time and a reply. It owns no command, and knows no type of value.
//
// A command is a [Spec] in a [Table], whose [Handler] gets a [Call]. A handler checks everything before
// it changes anything. One that would hold up other clients asks [Call.TryReserveWork] first, and may be told
// to yield: it then does nothing, and its node sends it again for a later log entry.
package command

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Flags say how a command behaves.
type Flags uint

// The flags. A command that is neither Write nor Read concerns only the node or
// the connection, and has its handler in the server.
const (
	// Write commands go through the log.
	Write Flags = 1 << iota
	// Read commands run on a view that the leader has confirmed.
	Read
	// Grows marks a write that is refused while disk is short.
	Grows
	// Fast commands do little work. Fast reads also have small replies, so they
	// may run in the log between a pipeline's writes.
	Fast
	// Blocking commands may wait.
	Blocking
	// NoAuth commands are allowed before AUTH.
	NoAuth
	// Admin commands act on the cluster or on other clients.
	Admin
	// Dangerous commands can remove or read a whole database.
	Dangerous
	// AnyKey reads depend on which keys exist, without naming them.
	AnyKey
	// Unqueued commands run at once after MULTI.
	Unqueued
	// NoTransaction commands are refused after MULTI.
	NoTransaction
	// WhileSubscribed commands are allowed to a subscriber that speaks RESP2.
	WhileSubscribed
	// Pipelined commands have a handler in the server, which adds to the
	// connection's writes without waiting for the earlier ones.
	Pipelined
	// Internal commands come from nodes, not clients.
	Internal
	// TouchesUnnamedKeys commands change keys that their arguments do not name.
	TouchesUnnamedKeys
	// EveryKey commands are only for a user who has their Access to all keys.
	EveryKey
	// Connection puts a command of another group in that ACL category.
	Connection
	// AfterWaiters commands could show an item that is offered to a blocked client, or hand it to
	// another client, but cannot destroy it. They wait only for the offers that were made before them.
	AfterWaiters
	// Takes commands hand an item to their client, as a pop does, so a reply that reaches nobody
	// loses it or uses up a delivery. Blocking writes are treated so without this flag.
	Takes
	// RunsScript commands run other commands, which their arguments do not name. The user's rights, holds
	// and expiry apply to each of those.
	RunsScript
	// Audited commands are written to the node's log, with their arguments, which must hold no secret.
	// They are an operator's actions. What tools ask every few seconds is left out.
	Audited
)

// Keys says which arguments are keys.
type Keys struct {
	// First and Last are positions; a Last of -1 is the final argument.
	First, Last int
	// Pairs is set if each key is followed by its value.
	Pairs bool
	// Counted is set if position First holds the number of keys, which follow it.
	Counted bool
	// Keyword, if set, is sought from position First. The first half of the
	// arguments after it are the keys.
	Keyword string
	// More, unless nil, finds the keys beyond those from First to Last.
	More func(args [][]byte) [][]byte
}

// Movable reports whether the keys' positions depend on the arguments.
func (k Keys) Movable() bool { return k.Counted || k.Keyword != "" }

// A Handler runs a command. It returns an error, which becomes the reply, only
// before it has changed or written anything.
type Handler func(*Call) error

// A Spec is one row of the command table.
type Spec struct {
	// Name is in lower case; a subcommand's is "parent|sub".
	Name string
	// Arity counts the arguments with the name; -n means n or more.
	Arity int
	Flags Flags
	Keys  Keys
	// Access is nil if a write needs only to write its keys, and any other command only to read them.
	Access AccessRule
	// Since is the behaviour version that brought the command, or zero if it has always been there.
	Since uint64
	// Group, Syntax and Summary are for COMMAND DOCS, HELP and the manual.
	Group, Syntax, Summary string
	Run                    Handler
	// OnUnblock, unless nil, is called when a blocked write stops waiting without having taken anything.
	OnUnblock func(*Call)
	// KeepsOffered reports whether a write leaves alone the items of its key that are offered to blocked
	// clients. If it does not, or KeepsOffered is nil, the write waits until the offers have ended. KeepsOffered
	// must change nothing.
	KeepsOffered func(*Call, Offered) bool
	// OnlyReplaces, unless nil, reports whether a Grows command adds nothing when it has these arguments.
	OnlyReplaces func(args [][]byte) bool
	// MeetsExpired, unless nil, reports whether an AnyKey read needs another sweep first.
	MeetsExpired func(*Call) bool
	Subcommands  []*Spec
}

// Is reports whether s has any of the flags.
func (s *Spec) Is(flags Flags) bool { return s.Flags&flags != 0 }

// MayBlock reports whether the command can wait when called with args.
func (s *Spec) MayBlock(args [][]byte) bool {
	if !s.Is(Blocking) {
		return false
	}
	return s.Group != "stream" || slices.ContainsFunc(args, func(arg []byte) bool { return Is(arg, "block") })
}

// Title returns the name as it is typed, such as "XGROUP CREATE".
func (s *Spec) Title() string { return strings.ToUpper(strings.ReplaceAll(s.Name, "|", " ")) }

// Accepts reports whether n arguments, with the name, fit the arity.
func (s *Spec) Accepts(n int) bool { return n == s.Arity || s.Arity < 0 && n >= -s.Arity }

// Subcommand returns the subcommand with this name in any letter case, or nil.
func (s *Spec) Subcommand(name []byte) *Spec {
	for _, sub := range s.Subcommands {
		if Is(name, sub.Name[len(s.Name)+1:]) {
			return sub
		}
	}
	return nil
}

// KeysOf returns the keys among args, which must fit the arity.
func (s *Spec) KeysOf(args [][]byte) [][]byte {
	k := s.Keys
	switch {
	case k.First == 0:
		return nil
	case k.Keyword != "":
		return keysAfter(k.Keyword, args[1:])
	case k.Counted && k.Pairs:
		rest := args[k.First+1:]
		if n, err := Int(args[k.First]); err == nil && n > 0 && n <= int64(len(rest)/2) {
			return keysOfPairs(rest[:2*n])
		}
		return nil
	case k.Counted:
		rest := args[k.First+1:]
		if n, err := Int(args[k.First]); err == nil && n > 0 && n <= int64(len(rest)) {
			return rest[:n]
		}
		return nil
	case k.Pairs:
		return keysOfPairs(args[k.First:])
	case k.More != nil:
		return slices.Concat(args[k.First:k.Last+1], k.More(args))
	case k.Last < 0:
		return args[k.First : len(args)+k.Last+1]
	default:
		return args[k.First : k.Last+1]
	}
}

func keysOfPairs(args [][]byte) (keys [][]byte) {
	for pair := range slices.Chunk(args, 2) {
		keys = append(keys, pair[0])
	}
	return keys
}

func keysAfter(keyword string, args [][]byte) [][]byte {
	for at := 0; at < len(args); at++ {
		if rest := args[at+1:]; Is(args[at], keyword) && len(rest)%2 == 0 {
			return rest[:len(rest)/2]
		}
		if Is(args[at], "group") {
			at += 2 // a group or a consumer may be named like the keyword
		}
	}
	return nil
}

// A Table finds commands by name.
type Table struct {
	specs  []*Spec
	byName map[string]*Spec
}

// NewTable returns a table of the specs.
func NewTable(specs ...[]*Spec) *Table {
	t := &Table{specs: slices.Concat(specs...), byName: map[string]*Spec{}}
	for _, s := range t.specs {
		t.byName[s.Name] = s
	}
	return t
}

// All returns the top-level commands in the order given.
func (t *Table) All() []*Spec { return t.specs }

// Find returns the top-level command with this name in any letter case, or nil.
func (t *Table) Find(name []byte) *Spec {
	var lower [32]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, c := range name {
		lower[i] = toLower(c)
	}
	return t.byName[string(lower[:len(name)])]
}

// Resolve returns the command or subcommand that args call, or Redis's error.
func (t *Table) Resolve(args [][]byte) (*Spec, error) {
	s := t.Find(args[0])
	if s == nil {
		return nil, unknownCommand(args)
	}
	if s.Subcommands != nil && len(args) > 1 {
		sub := s.Subcommand(args[1])
		if sub == nil {
			return nil, Errorf("ERR unknown subcommand '%s'. Try %s HELP.", Quote(args[1], quoteBytes), s.Title())
		}
		s = sub
	}
	if !s.Accepts(len(args)) {
		return nil, WrongArity(s.Name)
	}
	return s, nil
}

func unknownCommand(args [][]byte) error {
	text := fmt.Sprintf("ERR unknown command '%s'", Quote(args[0], quoteBytes))
	if len(args) == 1 {
		return Error(text)
	}
	var shown bytes.Buffer
	for _, arg := range args[1:] {
		if shown.Len() >= quoteBytes {
			break
		}
		fmt.Fprintf(&shown, "'%s' ", Quote(arg, quoteBytes-shown.Len()))
	}
	return Error(text + ", with args beginning with: " + shown.String())
}
