package importer

import (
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
	// lacksExpireTime is set for a server that has no PEXPIRETIME.
	lacksExpireTime bool
}

func connect(options *redis.Options, db int, name string) *endpoint {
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
	return &endpoint{Client: redis.NewClient(&o), capped: redis.NewClient(&capped), name: name}
}

func (e *endpoint) close() {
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
func (e *endpoint) page(ctx context.Context, count int, args ...any) reply {
	if count == 1 {
		return e.do(ctx, args...)
	}
	return e.replyOf(e.capped.Do(ctx, args...))
}

func (e *endpoint) replyOf(cmd *redis.Cmd) reply {
	value, err := cmd.Result()
	if err == nil {
		return reply{value: value}
	}
	if errors.Is(err, redis.Nil) {
		return reply{}
	}
	return reply{value, fmt.Errorf("%s, asked %s: %w", e.name, cmd.Args()[0], err)}
}

func (e *endpoint) do(ctx context.Context, args ...any) reply { return e.replyOf(e.Do(ctx, args...)) }

// doWithTime runs a command, and returns the server's time just after it. Idle times in the reply count from then.
func (e *endpoint) doWithTime(ctx context.Context, args ...any) (r reply, nowMillis int64) {
	replies, err := e.pipeline(ctx, args, []any{"TIME"})
	return reply{replies[0].value, err}, replies[1].unixMillis()
}

// scan yields the names of the keys that match a pattern, a page at a time. One may come more than once.
func (e *endpoint) scan(ctx context.Context, pattern string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		cursor := "0"
		for {
			page := e.do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", scanKeys)
			if page.err != nil {
				yield(nil, page.err)
				return
			}
			var names []string
			for _, key := range page.at(1).items() {
				names = append(names, key.text())
			}
			cursor = page.at(0).text()
			if len(names) > 0 && !yield(names, nil) || cursor == "0" {
				return
			}
		}
	}
}
