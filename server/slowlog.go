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

// These are Redis's.
const (
	// DefaultSlowlogThreshold is the time from which a command is slow.
	DefaultSlowlogThreshold = 10 * time.Millisecond

	slowlogEntries, slowlogArgs, slowlogArgBytes = 128, 32, 128
)

type slowCommand struct {
	id           int64
	at           time.Time
	took         time.Duration
	args         []string
	addr, client string
}

// A slowlog has only commands that go to the cluster, so never a password.
type slowlog struct {
	mu     sync.Mutex
	nextID int64
	// newestFirst is replaced, never changed.
	newestFirst []slowCommand
}

func (l *slowlog) entries() []slowCommand {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newestFirst
}

func shorten(args [][]byte) (shown []string) {
	for i, arg := range args {
		switch {
		case i == slowlogArgs-1 && len(args) > slowlogArgs:
			return append(shown, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > slowlogArgBytes:
			shown = append(shown, fmt.Sprintf("%s... (%d more bytes)", arg[:slowlogArgBytes], len(arg)-slowlogArgBytes))
		default:
			shown = append(shown, string(arg))
		}
	}
	return shown
}

// noteSlow logs the first command of a run, which stands for all that went with it.
func (c *conn) noteSlow(r *run, took time.Duration) {
	args := wire.NewReader(r.Encoded).List(nil)
	if c.server.commands.Find(args[0]) == nil {
		args = bytes.Fields([]byte(r.specs[0].Title())) // an internal one stands for it
	}
	entry := slowCommand{at: time.Now(), took: took, args: shorten(args), addr: c.socket.RemoteAddr().String(), client: c.session.name}
	l := &c.server.slowlog
	l.mu.Lock()
	defer l.mu.Unlock()
	entry.id, l.nextID = l.nextID, l.nextID+1
	l.newestFirst = slices.Concat([]slowCommand{entry}, l.newestFirst[:min(len(l.newestFirst), slowlogEntries-1)])
}

func (c *conn) slowlogGet(args [][]byte) (err error) {
	entries, count := c.server.slowlog.entries(), int64(10)
	if len(args) > 3 {
		return command.BadSubcommand(args)
	} else if len(args) == 3 {
		if count, err = command.IntFrom(args[2], -1, "ERR count should be greater than or equal to -1"); err != nil {
			return err
		}
	}
	if count >= 0 {
		entries = entries[:min(count, int64(len(entries)))]
	}
	c.out.Array(len(entries))
	for _, e := range entries {
		c.out.Array(6)
		c.out.Int(e.id)
		c.out.Int(e.at.Unix())
		c.out.Int(e.took.Microseconds())
		c.out.Strings(e.args...)
		c.out.String(e.addr)
		c.out.String(e.client)
	}
	return nil
}

func (c *conn) slowlogLen([][]byte) error {
	c.out.Int(int64(len(c.server.slowlog.entries())))
	return nil
}

func (c *conn) slowlogReset([][]byte) error {
	l := &c.server.slowlog
	l.mu.Lock()
	l.newestFirst = nil
	l.mu.Unlock()
	c.out.OK()
	return nil
}

func (c *conn) latencyLatest([][]byte) error {
	c.out.Array(0)
	return nil
}

func (c *conn) latencyHistogram([][]byte) error {
	c.out.Map(0)
	return nil
}
