package server

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

// These are the same as Redis's.
const (
	// DefaultSlowlogThreshold is the time from which a command is slow.
	DefaultSlowlogThreshold = 10 * time.Millisecond

	maxSlowlogEntries  = 128
	maxSlowlogArgs     = 32
	maxSlowlogArgBytes = 128
)

// A slowlog keeps the latest slow commands of this node's clients. It is given only commands that
// go to the cluster, so it never holds a password.
type slowlog struct {
	threshold time.Duration
	commands  *command.Table

	mu          sync.Mutex
	nextID      int64
	oldestFirst []slowCommand
}

type slowCommand struct {
	id         int64
	at         time.Time
	took       time.Duration
	args       []string
	clientAddr string
	clientName string
}

// add records the first command of a slow run, which stands for all that went with it.
func (l *slowlog) add(r *run, took time.Duration, clientAddr, clientName string) {
	args := wire.NewReader(r.commands.Encoded).List(nil)
	if isInternal := l.commands.Find(args[0]) == nil; isInternal {
		// Show the name of the client's own command. Its arguments are no longer at hand.
		args = bytes.Fields([]byte(r.specs[0].Title()))
	}
	entry := slowCommand{
		at:         time.Now(),
		took:       took,
		args:       abbreviateArgs(args),
		clientAddr: clientAddr,
		clientName: clientName,
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id = l.nextID
	l.nextID++
	if len(l.oldestFirst) == maxSlowlogEntries {
		l.oldestFirst = l.oldestFirst[1:]
	}
	l.oldestFirst = append(l.oldestFirst, entry)
}

// entries returns the newest first.
func (l *slowlog) entries() []slowCommand {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Clone(l.oldestFirst)
	slices.Reverse(entries)
	return entries
}

func (l *slowlog) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.oldestFirst = nil
}

func abbreviateArgs(args [][]byte) (shown []string) {
	for i, arg := range args {
		switch {
		case i == maxSlowlogArgs-1 && len(args) > maxSlowlogArgs:
			return append(shown, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > maxSlowlogArgBytes:
			moreBytes := len(arg) - maxSlowlogArgBytes
			shown = append(shown, fmt.Sprintf("%s... (%d more bytes)", arg[:maxSlowlogArgBytes], moreBytes))
		default:
			shown = append(shown, string(arg))
		}
	}
	return shown
}
