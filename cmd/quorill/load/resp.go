package load

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/tidwall/redcon"
)

const (
	// replyTimeout is longer than a node takes to give up on a command, so that its own error is seen.
	replyTimeout = 30 * time.Second
	// deadlineInterval is how often the socket's deadline is moved. Doing so for each command would cost a timer update.
	deadlineInterval = time.Second
)

// A Conn is a connection to a RESP server. It is a Client.
type Conn struct {
	Target
	socket   net.Conn
	in       *bufio.Reader
	out      []byte
	consumer string
	// deadlineMoved is when the socket's deadline was last set.
	deadlineMoved time.Time
	// ids are those of the last Read, encoded as arguments.
	ids     []byte
	idCount int
	// scratch holds the name of a numbered key while it is put together.
	scratch []byte
}

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// add buffers the start of a command. The caller appends so many more arguments itself.
func (c *Conn) add(more int, args ...string) {
	c.out = redcon.AppendArray(c.out, len(args)+more)
	c.addArgs(args...)
}

// addArgs buffers more arguments of the command that add started.
func (c *Conn) addArgs(args ...string) {
	for _, arg := range args {
		c.out = redcon.AppendBulkString(c.out, arg)
	}
}

// exchange sends the buffered commands, and reads their replies. Unless visit is nil, it is given each bulk string, and
// the number of arrays in which that is nested.
func (c *Conn) exchange(commands int, visit func(depth int, text []byte)) (err error) {
	if c.WaitAOF {
		c.add(0, "WAITAOF", "1", "1", "0")
		commands++
	}
	c.moveDeadline()
	_, err = c.socket.Write(c.out)
	c.out = c.out[:0]
	for ; commands > 0 && err == nil; commands-- {
		err = c.read(0, visit)
	}
	if c.WaitAOF && errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w; WAITAOF waits for a replica that has appendonly on", err)
	}
	return err
}

func (c *Conn) moveDeadline() {
	if time.Since(c.deadlineMoved) > deadlineInterval {
		c.deadlineMoved = time.Now()
		_ = c.socket.SetDeadline(c.deadlineMoved.Add(replyTimeout)) // If the connection is closed, its next use fails.
	}
}

// read consumes one reply without building it in memory.
func (c *Conn) read(depth int, visit func(int, []byte)) error {
	line, err := c.in.ReadSlice('\n')
	if err != nil || len(line) < 3 {
		return fmt.Errorf("no reply from %s: %w", c.Addr, cmp.Or(err, errNotRESP))
	}
	kind := line[0]
	text := line[1 : len(line)-2]
	switch kind {
	case '-':
		return fmt.Errorf("%s answered %q", c.Addr, text)
	case '+', ':':
		return nil
	}
	n, notNumber := strconv.Atoi(string(text))
	switch {
	case n == -1:
		return nil
	case notNumber != nil || n < 0 || kind != '$' && kind != '*':
		return fmt.Errorf("no reply from %s: %w", c.Addr, errNotRESP)
	case kind == '$':
		return c.readString(n, depth, visit)
	}
	for ; n > 0 && err == nil; n-- {
		err = c.read(depth+1, visit)
	}
	return err
}

var errNotRESP = errors.New("it does not speak RESP")

// readString consumes a bulk string of n bytes, and shows visit only its start.
func (c *Conn) readString(n, depth int, visit func(int, []byte)) error {
	start, err := c.in.Peek(min(n, 64))
	if err == nil && visit != nil {
		visit(depth, start)
	}
	if err == nil {
		_, err = c.in.Discard(n + 2)
	}
	return err
}

// Do sends one command, and drops its reply unless that is an error.
func (c *Conn) Do(args ...string) error {
	c.add(0, args...)
	waits := c.WaitAOF
	defer func() { c.WaitAOF = waits }()
	c.WaitAOF = false
	return c.exchange(1, nil)
}

// Pipeline sends commands in one round trip, and drops their replies unless one is an error.
func (c *Conn) Pipeline(commands [][]string) error {
	for _, args := range commands {
		c.add(0, args...)
	}
	return c.exchange(len(commands), nil)
}
