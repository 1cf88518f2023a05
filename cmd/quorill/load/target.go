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
	"time"
)

// A Target is a server that speaks RESP, and the keys to use there.
type Target struct {
	Addr     string      `json:"addr"`
	User     string      `json:"-"`
	Password string      `json:"-"`
	TLS      *tls.Config `json:"-"`
	// Key is the stream, and the channel. The names of the list and of the numbered keys start with it.
	Key string `json:"-"`
	// Keys, unless zero, spreads appends and reads at random over so many numbered keys.
	Keys int `json:"keys,omitempty"`
	// Keep leaves the keys in place after Run.
	Keep bool `json:"-"`
	// MaxLen, unless zero, has each append trim the stream.
	MaxLen int `json:"maxlen"`
	// Tags, unless zero, gives each appended entry a second field, with a random number below this.
	Tags int `json:"-"`
	// WaitAOF follows each batch of writes with WAITAOF 1 1 0, which makes Redis durable.
	WaitAOF bool `json:"waitaof"`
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
	t.Key = "quorill-bench:" + rand.Text()[:8]
	err = t.withConn(ctx, func(c *Conn) error { return c.Do("XGROUP", "CREATE", t.Key, group, "0", "MKSTREAM") })
	if err != nil {
		return result, err
	}
	if p.Workload == Get {
		t.Keys = max(t.Keys, 1)
		err = t.storeStrings(ctx, p)
	}
	if err == nil {
		result, err = t.RunOnKey(ctx, p)
	}
	if t.Keep {
		return result, err
	}
	numbered := int64(t.Keys)
	if p.Workload == Set {
		// After a failure, each connection may have written one batch that was not counted.
		numbered = result.Messages + int64(p.Connections*p.Batch)
	}
	left := t.withConn(context.WithoutCancel(ctx), func(c *Conn) error { return c.deleteKeys(numbered) })
	if left != nil {
		err = errors.Join(err, fmt.Errorf("the keys that start with %s are left: %w", t.Key, left))
	}
	return result, err
}

// storeStrings creates the keys that the Get workload reads.
func (t Target) storeStrings(ctx context.Context, p Plan) error {
	// A run sends only whole batches, so the batch must divide the number of keys.
	batch := max(1, min(100, (1<<20)/p.PayloadBytes))
	for t.Keys%batch != 0 {
		batch--
	}
	_, err := t.RunOnKey(ctx, Plan{
		Workload: Set, Connections: p.Connections, Batch: batch, PayloadBytes: p.PayloadBytes,
		Messages: int64(t.Keys), Duration: time.Hour,
	})
	return err
}

func (t Target) withConn(ctx context.Context, use func(*Conn) error) error {
	c, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.Close())
}

// RunOnKey carries out a plan on t.Key. Reading needs a group named "bench".
func (t Target) RunOnKey(ctx context.Context, p Plan) (Result, error) {
	return Run(ctx, p, func() (Client, error) { return t.Dial(ctx) })
}
