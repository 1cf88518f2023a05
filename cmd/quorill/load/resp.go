package load

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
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
	blockMillis  = "200"
	group        = "bench"
	field        = "v"
)

// A Target is a server that speaks RESP, and the keys to use there.
type Target struct {
	Addr     string      `json:"addr"`
	User     string      `json:"-"`
	Password string      `json:"-"`
	TLS      *tls.Config `json:"-"`
	// Key is the stream. The list's name adds ":list".
	Key string `json:"-"`
	// MaxLen, unless zero, has each append trim the stream.
	MaxLen int `json:"maxlen"`
	// WaitAOF follows each batch of writes with WAITAOF 1 1 0, which makes Redis durable.
	WaitAOF bool `json:"waitaof"`
}

// A Conn is a connection to a RESP server. It is a Client and a ListClient.
type Conn struct {
	Target
	socket   net.Conn
	in       *bufio.Reader
	out      []byte
	consumer string
	// ids are those of the last Read, encoded as arguments.
	ids     []byte
	idCount int
	// scratch holds the part of a command that is the same for each payload.
	scratch []byte
}

// Dial connects, and logs in.
func (t Target) Dial(ctx context.Context) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: replyTimeout}).DialContext(ctx, "tcp", t.Addr)
	if err != nil {
		return nil, err
	}
	if t.TLS != nil {
		socket = tls.Client(socket, t.TLS)
	}
	c := &Conn{Target: t, socket: socket, in: bufio.NewReaderSize(socket, 16<<10), consumer: rand.Text()}
	if t.Password != "" {
		if err := c.Do("AUTH", cmp.Or(t.User, "default"), t.Password); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Run carries out a plan on keys of its own, which it deletes afterwards.
func (t Target) Run(ctx context.Context, p Plan) (result Result, err error) {
	t.Key = "quorill-bench:" + rand.Text()
	ask := func(args ...string) error {
		c, err := t.Dial(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		return errors.Join(c.Do(args...), c.Close())
	}
	if err := ask("XGROUP", "CREATE", t.Key, group, "0", "MKSTREAM"); err != nil {
		return result, err
	}
	result, err = t.RunOnKey(ctx, p)
	if left := ask("DEL", t.Key, t.Key+":list"); left != nil {
		err = errors.Join(err, fmt.Errorf("the keys that start with %s are left: %w", t.Key, left))
	}
	return result, err
}

// RunOnKey carries out a plan on t.Key. Reading needs a group named "bench".
func (t Target) RunOnKey(ctx context.Context, p Plan) (Result, error) {
	return Run(ctx, p, func() (Client, error) { return t.Dial(ctx) })
}

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// add buffers the start of a command. The caller appends so many more arguments itself.
func (c *Conn) add(more int, args ...string) {
	c.out = redcon.AppendArray(c.out, len(args)+more)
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
	_ = c.socket.SetDeadline(time.Now().Add(replyTimeout)) // If the connection is closed, the Write fails too.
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

// read consumes one reply without building it in memory.
func (c *Conn) read(depth int, visit func(int, []byte)) error {
	line, err := c.in.ReadSlice('\n')
	if err != nil || len(line) < 3 {
		return fmt.Errorf("no reply from %s: %w", c.Addr, cmp.Or(err, errNotRESP))
	}
	kind := line[0]
	text := line[1 : len(line)-2]
	n, notNumber := strconv.Atoi(string(text))
	switch {
	case kind == '-':
		return fmt.Errorf("%s answered %q", c.Addr, text)
	case kind == '+', kind == ':', n == -1:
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

// sendForEach sends a pipeline with one command for each payload: the arguments, and then the payload.
func (c *Conn) sendForEach(payloads [][]byte, args ...string) error {
	c.add(1, args...)
	c.scratch = append(c.scratch[:0], c.out...)
	c.out = c.out[:0]
	for _, payload := range payloads {
		c.out = redcon.AppendBulk(append(c.out, c.scratch...), payload)
	}
	return c.exchange(len(payloads), nil)
}

// Append is a pipeline of XADD.
func (c *Conn) Append(payloads [][]byte) error {
	if c.MaxLen > 0 {
		return c.sendForEach(payloads, "XADD", c.Key, "MAXLEN", "~", strconv.Itoa(c.MaxLen), "*", field)
	}
	return c.sendForEach(payloads, "XADD", c.Key, "*", field)
}

// Read is one XREADGROUP.
func (c *Conn) Read(n int, wait bool, visit func([]byte)) (int, error) {
	args := []string{"XREADGROUP", "GROUP", group, c.consumer, "COUNT", strconv.Itoa(n)}
	if wait {
		args = append(args, "BLOCK", blockMillis)
	}
	c.add(0, append(args, "STREAMS", c.Key, ">")...)
	// The reply nests as streams, stream, entries, entry and fields. Names and values alternate in the last.
	const idDepth, fieldDepth = 4, 5
	isValue := true
	c.ids = c.ids[:0]
	c.idCount = 0
	err := c.exchange(1, func(depth int, text []byte) {
		switch depth {
		case idDepth:
			c.ids = redcon.AppendBulk(c.ids, text)
			c.idCount++
		case fieldDepth:
			isValue = !isValue
			if isValue && visit != nil {
				visit(text)
			}
		}
	})
	return c.idCount, err
}

// Ack is one XACK.
func (c *Conn) Ack() error {
	c.add(c.idCount, "XACK", c.Key, group)
	c.out = append(c.out, c.ids...)
	return c.exchange(1, nil)
}

// Push is a pipeline of LPUSH.
func (c *Conn) Push(payloads [][]byte) error { return c.sendForEach(payloads, "LPUSH", c.Key+":list") }

// Pop is a pipeline of RPOP.
func (c *Conn) Pop(n int) (got int, err error) {
	for range n {
		c.add(0, "RPOP", c.Key+":list")
	}
	err = c.exchange(n, func(int, []byte) { got++ })
	return got, err
}
