package importer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// A reply is one in RESP2, or the failure to get it. What is missing from it reads as zero.
type reply struct {
	value any
	err   error
}

func (r reply) text() string {
	text, _ := r.value.(string)
	return text
}

func (r reply) number() int64 {
	n, _ := r.value.(int64)
	return n
}

func (r reply) items() (items []reply) {
	values, _ := r.value.([]any)
	for _, v := range values {
		items = append(items, reply{value: v})
	}
	return items
}

func (r reply) at(i int) reply {
	if values, _ := r.value.([]any); i < len(values) {
		return reply{value: values[i]}
	}
	return reply{}
}

func (r reply) field(name string) reply {
	for pair := range slices.Chunk(r.items(), 2) {
		if len(pair) == 2 && pair[0].text() == name {
			return pair[1]
		}
	}
	return reply{}
}

// unixMillis reads a reply to TIME.
func (r reply) unixMillis() int64 {
	seconds, _ := strconv.ParseInt(r.at(0).text(), 10, 64)
	micros, _ := strconv.ParseInt(r.at(1).text(), 10, 64)
	return 1000*seconds + micros/1000
}

// sizeBytes is about what it takes to send.
func (r reply) sizeBytes() int {
	const framingBytes = 16
	size := framingBytes + len(r.text())
	for _, item := range r.items() {
		size += item.sizeBytes()
	}
	return size
}

// A side is one database of the source or of the cluster.
type side struct {
	*redis.Client
	// capped is for asking many items at once, which may turn out to be large.
	capped *redis.Client
	name   string
}

func (*Job) connect(options *redis.Options, db int, name string) side {
	o := *options
	o.DB, o.PoolSize = db, workers+1
	capped, dial := o, redis.NewDialer(&o)
	capped.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &cappedConn{Conn: conn}, nil
	}
	return side{redis.NewClient(&o), redis.NewClient(&capped), name}
}

func (s side) close() { _, _ = s.Close(), s.capped.Close() }

var errPageTooLarge = errors.New("the page is too large")

// A cappedConn fails in the middle of a reply that is much larger than a page should be.
type cappedConn struct {
	net.Conn
	replyBytes int
}

func (c *cappedConn) Write(b []byte) (int, error) {
	c.replyBytes = 0
	return c.Conn.Write(b)
}

func (c *cappedConn) Read(b []byte) (int, error) {
	if c.replyBytes > 4*pageBytes {
		return 0, errPageTooLarge
	}
	n, err := c.Conn.Read(b)
	c.replyBytes += n
	return n, err
}

// page is do for a command that gives up to count items.
func (s side) page(ctx context.Context, count int, args ...any) reply {
	if count == 1 {
		return s.do(ctx, args...)
	}
	return s.replyOf(s.capped.Do(ctx, args...))
}

func (s side) replyOf(cmd *redis.Cmd) reply {
	value, err := cmd.Result()
	if errors.Is(err, redis.Nil) {
		return reply{}
	} else if err != nil {
		err = fmt.Errorf("%s, asked %s: %w", s.name, cmd.Args()[0], err)
	}
	return reply{value, err}
}

func (s side) do(ctx context.Context, args ...any) reply { return s.replyOf(s.Do(ctx, args...)) }

// all sends the commands together, and returns the first error.
func (s side) all(ctx context.Context, commands ...[]any) (replies []reply, err error) {
	pipeline := s.Pipeline()
	var sent []*redis.Cmd
	for _, args := range commands {
		sent = append(sent, pipeline.Do(ctx, args...))
	}
	_, failure := pipeline.Exec(ctx)
	for _, cmd := range sent {
		if replies = append(replies, s.replyOf(cmd)); err == nil {
			err = replies[len(replies)-1].err
		}
	}
	if err == nil && failure != nil && !errors.Is(failure, redis.Nil) {
		err = fmt.Errorf("%s: %w", s.name, failure)
	}
	return replies, err
}

// timed runs a command that gives idle times, and returns the time from which they count.
func (s side) timed(ctx context.Context, args ...any) (r reply, nowMillis int64) {
	replies, err := s.all(ctx, args, []any{"TIME"})
	return reply{replies[0].value, err}, replies[1].unixMillis()
}

func (s side) keys(ctx context.Context, pattern string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for cursor, first := "0", true; first || cursor != "0"; first = false {
			page := s.do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", scanKeys)
			if cursor = page.at(0).text(); page.err != nil {
				yield("", page.err)
				return
			}
			for _, key := range page.at(1).items() {
				if !yield(key.text(), nil) {
					return
				}
			}
		}
	}
}
