package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"

	"github.com/redis/go-redis/v9"
)

// An endpoint is a client of one database, in the source or in the cluster. Its name is for error messages.
type endpoint struct {
	*redis.Client
	// capped is for asking for many items at once. It gives up on a reply that turns out to be too large.
	capped *redis.Client
	name   string
}

func connect(options *redis.Options, db int, name string) endpoint {
	o := *options
	o.DB = db
	o.PoolSize = workers + 1
	capped := o
	dial := redis.NewDialer(&o)
	capped.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &cappedConn{Conn: conn}, nil
	}
	return endpoint{redis.NewClient(&o), redis.NewClient(&capped), name}
}

func (e endpoint) close() {
	_ = e.Close()
	_ = e.capped.Close()
}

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

// page is do for a command that gives up to count items. If the reply is too large, it fails with
// errPageTooLarge, unless it asked for only one item.
func (e endpoint) page(ctx context.Context, count int, args ...any) reply {
	if count == 1 {
		return e.do(ctx, args...)
	}
	return e.replyOf(e.capped.Do(ctx, args...))
}

func (e endpoint) replyOf(cmd *redis.Cmd) reply {
	value, err := cmd.Result()
	if errors.Is(err, redis.Nil) {
		return reply{}
	}
	if err != nil {
		err = fmt.Errorf("%s, asked %s: %w", e.name, cmd.Args()[0], err)
	}
	return reply{value, err}
}

func (e endpoint) do(ctx context.Context, args ...any) reply { return e.replyOf(e.Do(ctx, args...)) }

// pipeline sends the commands together, and returns their replies and the first error.
func (e endpoint) pipeline(ctx context.Context, commands ...[]any) (replies []reply, err error) {
	pipeline := e.Pipeline()
	var sent []*redis.Cmd
	for _, args := range commands {
		sent = append(sent, pipeline.Do(ctx, args...))
	}
	_, failure := pipeline.Exec(ctx)
	for _, cmd := range sent {
		r := e.replyOf(cmd)
		replies = append(replies, r)
		err = cmp.Or(err, r.err)
	}
	if err == nil && failure != nil && !errors.Is(failure, redis.Nil) {
		err = fmt.Errorf("%s: %w", e.name, failure)
	}
	return replies, err
}

// doWithTime runs a command, and returns the server's time just after it. Idle times in the reply count from then.
func (e endpoint) doWithTime(ctx context.Context, args ...any) (r reply, nowMillis int64) {
	replies, err := e.pipeline(ctx, args, []any{"TIME"})
	return reply{replies[0].value, err}, replies[1].unixMillis()
}

// keys yields the keys that match a pattern. As with SCAN, one may come more than once.
func (e endpoint) keys(ctx context.Context, pattern string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		cursor := "0"
		for {
			page := e.do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", scanKeys)
			if page.err != nil {
				yield("", page.err)
				return
			}
			for _, key := range page.at(1).items() {
				if !yield(key.text(), nil) {
					return
				}
			}
			cursor = page.at(0).text()
			if cursor == "0" {
				return
			}
		}
	}
}
