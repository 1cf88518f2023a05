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
	// replyPatience is above the time in which a node gives its own error.
	replyPatience = 30 * time.Second
	waitMillis    = "200"
	group, field  = "bench", "v"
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

// A Conn is a Client and a ListClient.
type Conn struct {
	Target
	socket   net.Conn
	in       *bufio.Reader
	out      []byte
	consumer string
	// ids are those of the last Read, encoded as arguments.
	ids     []byte
	idCount int
	scratch []byte
}

// Dial connects, and logs in.
func (t Target) Dial(ctx context.Context) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: replyPatience}).DialContext(ctx, "tcp", t.Addr)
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

// add starts a command that has so many more arguments.
func (c *Conn) add(more int, args ...string) {
	c.out = redcon.AppendArray(c.out, len(args)+more)
	for _, arg := range args {
		c.out = redcon.AppendBulkString(c.out, arg)
	}
}

// exchange sends the commands, and reads their replies. visit, unless nil, is given
// each string with the depth of its arrays.
func (c *Conn) exchange(commands int, visit func(depth int, text []byte)) (err error) {
	if c.WaitAOF {
		c.add(0, "WAITAOF", "1", "1", "0")
		commands++
	}
	_ = c.socket.SetDeadline(time.Now().Add(replyPatience)) // a closed connection fails the Write too
	_, err = c.socket.Write(c.out)
	for c.out = c.out[:0]; commands > 0 && err == nil; commands-- {
		err = c.read(0, visit)
	}
	if c.WaitAOF && errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w; WAITAOF waits for a replica that has appendonly on", err)
	}
	return err
}

func (c *Conn) read(depth int, visit func(int, []byte)) error {
	line, err := c.in.ReadSlice('\n')
	if err != nil || len(line) < 3 {
		return fmt.Errorf("no reply from %s: %w", c.Addr, cmp.Or(err, errNotRESP))
	}
	kind, text := line[0], line[1:len(line)-2]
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

// readString shows visit no more than the start of a long string.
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

func (c *Conn) each(payloads [][]byte, args ...string) error {
	c.add(1, args...)
	c.scratch, c.out = append(c.scratch[:0], c.out...), c.out[:0]
	for _, payload := range payloads {
		c.out = redcon.AppendBulk(append(c.out, c.scratch...), payload)
	}
	return c.exchange(len(payloads), nil)
}

// Append is a pipeline of XADD.
func (c *Conn) Append(payloads [][]byte) error {
	if c.MaxLen > 0 {
		return c.each(payloads, "XADD", c.Key, "MAXLEN", "~", strconv.Itoa(c.MaxLen), "*", field)
	}
	return c.each(payloads, "XADD", c.Key, "*", field)
}

// Read is one XREADGROUP.
func (c *Conn) Read(n int, wait bool, visit func([]byte)) (int, error) {
	args := []string{"XREADGROUP", "GROUP", group, c.consumer, "COUNT", strconv.Itoa(n)}
	if wait {
		args = append(args, "BLOCK", waitMillis)
	}
	c.add(0, append(args, "STREAMS", c.Key, ">")...)
	const idDepth, fieldDepth = 4, 5
	isValue := true
	c.ids, c.idCount = c.ids[:0], 0
	err := c.exchange(1, func(depth int, text []byte) {
		switch depth {
		case idDepth:
			c.ids, c.idCount = redcon.AppendBulk(c.ids, text), c.idCount+1
		case fieldDepth:
			if isValue = !isValue; isValue && visit != nil {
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
func (c *Conn) Push(payloads [][]byte) error { return c.each(payloads, "LPUSH", c.Key+":list") }

// Pop is a pipeline of RPOP.
func (c *Conn) Pop(n int) (got int, err error) {
	for range n {
		c.add(0, "RPOP", c.Key+":list")
	}
	err = c.exchange(n, func(int, []byte) { got++ })
	return got, err
}
