// Package client is a RESP client for tests. It shares no code with the server,
// and unlike a client library it never retries, so every outcome is seen.
package client

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// A Conn is one connection.
type Conn struct {
	net.Conn
	// Timeout limits each Send and each Receive.
	Timeout time.Duration

	replies *bufio.Reader
}

// Dial connects to addr.
func Dial(ctx context.Context, addr string, timeout time.Duration) (*Conn, error) {
	conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn, Timeout: timeout, replies: bufio.NewReaderSize(conn, 32<<10)}, nil
}

// Encode returns the commands as they are sent.
func Encode(commands ...[]string) (b []byte) {
	for _, args := range commands {
		b = fmt.Appendf(b, "*%d\r\n", len(args))
		for _, arg := range args {
			b = fmt.Appendf(b, "$%d\r\n%s\r\n", len(arg), arg)
		}
	}
	return b
}

// Send writes the commands as one pipeline.
func (c *Conn) Send(commands ...[]string) error {
	_ = c.SetWriteDeadline(time.Now().Add(c.Timeout)) // If the connection is closed, the Write fails too.
	_, err := c.Write(Encode(commands...))
	return err
}

// Receive reads one reply. An error reply is a Value, not an error.
func (c *Conn) Receive() (Value, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.Timeout))
	return Read(c.replies)
}

// AwaitReply reports whether a reply, or the connection's end, came within d. It consumes nothing.
func (c *Conn) AwaitReply(d time.Duration) bool {
	_ = c.SetReadDeadline(time.Now().Add(d))
	_, err := c.replies.Peek(1)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

// Do sends one command, and reads its reply.
func (c *Conn) Do(args ...string) (Value, error) {
	if err := c.Send(args); err != nil {
		return Value{}, err
	}
	return c.Receive()
}

// Ask runs one command on a connection of its own.
func Ask(ctx context.Context, addr string, timeout time.Duration, args ...string) (Value, error) {
	c, err := Dial(ctx, addr, timeout)
	if err != nil {
		return Value{}, err
	}
	defer func() { _ = c.Close() }()
	return c.Do(args...)
}
