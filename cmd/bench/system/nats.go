package system

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"quorill/cmd/quorill/load"
	"quorill/internal/ports"
)

// The servers tell each other of their peers, so each must advertise the address that the others are to use.
const natsConfig = `server_name: n%d
listen: 127.0.0.1:%d
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: 127.0.0.1:%d, advertise: %q, routes: [%s] }
`

// NATS is three servers that sync each write. Each job gets a new stream with three file replicas, and its clients use
// the server that leads both the stream and its consumer.
type NATS struct{}

type natsCluster struct {
	*servers
	// admin creates the stream of the latest job, and deletes it.
	admin *natsClient
}

// With implements System.
func (NATS) With(ctx context.Context, o Options, use func(Running) error) error {
	return withServers(ctx, o, "nats", 3, func(ctx context.Context, s *servers) error {
		c := &natsCluster{servers: s}
		if err := c.startNodes(ctx); err != nil {
			return err
		}
		err := retry(ctx, func() (err error) {
			c.admin, err = dialNATS(s.ports[0], "")
			return err
		})
		if err != nil {
			return err
		}
		return errors.Join(use(c), c.admin.Close())
	})
}

func (c *natsCluster) startNodes(ctx context.Context) error {
	var addrs []string
	for _, port := range c.ports {
		routePort, err := c.link(port + 1)
		if err != nil {
			return err
		}
		addrs = append(addrs, ports.Addr(routePort))
	}
	for node, port := range c.ports {
		var routes []string
		for other, addr := range addrs {
			if other != node {
				routes = append(routes, "nats://"+addr)
			}
		}
		config := fmt.Sprintf(natsConfig, node, port, c.dir(node), port+1, addrs[node], strings.Join(routes, ", "))
		path, err := c.writeConfig(node, config)
		if err != nil {
			return err
		}
		if err := c.startNode(c.command(ctx, "nats-server", "-c", path)); err != nil {
			return err
		}
	}
	return nil
}

func (c *natsCluster) Run(ctx context.Context, job Job) (load.Result, error) {
	c.admin.stream = rand.Text()[:8]
	leader := 0
	err := retry(ctx, func() (err error) {
		leader, err = c.admin.create(ctx, job.Workload != load.Append)
		return err
	})
	if err != nil {
		return load.Result{}, err
	}
	return load.Run(ctx, job.Plan, func() (load.Client, error) { return dialNATS(c.ports[leader], c.admin.stream) })
}

func (c *natsCluster) Clear(ctx context.Context) error {
	return c.admin.js.DeleteStream(ctx, c.admin.stream)
}

// A natsClient is a load.Client for JetStream.
type natsClient struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	stream   string
	consumer jetstream.Consumer
	taken    []jetstream.Msg
}

func dialNATS(port int, stream string) (*natsClient, error) {
	conn, err := nats.Connect(ports.Addr(port), nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(30*time.Second),
		jetstream.WithPublishAsyncTimeout(30*time.Second))
	return &natsClient{conn: conn, js: js, stream: stream}, err
}

// create makes the stream, and perhaps its consumer, and returns the number of the server that leads them.
func (c *natsClient) create(ctx context.Context, withConsumer bool) (leader int, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	stream, err := c.js.CreateOrUpdateStream(ctx,
		jetstream.StreamConfig{Name: c.stream, Replicas: 3, Storage: jetstream.FileStorage})
	if err == nil && withConsumer {
		var consumer jetstream.Consumer
		consumer, err = stream.CreateOrUpdateConsumer(ctx,
			jetstream.ConsumerConfig{Durable: "bench", AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1})
		if err == nil && consumer.CachedInfo().Cluster.Leader != stream.CachedInfo().Cluster.Leader {
			err = errors.Join(errors.New("the consumer has another leader, which would cost a hop"),
				stream.DeleteConsumer(ctx, "bench"))
		}
	}
	if err == nil {
		_, err = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "n%d", &leader)
	}
	return leader, err
}

func (c *natsClient) Close() error {
	c.conn.Close()
	return nil
}

func (c *natsClient) Append(payloads [][]byte) (err error) {
	acks := make([]jetstream.PubAckFuture, len(payloads))
	for i, payload := range payloads {
		acks[i], err = c.js.PublishAsync(c.stream, payload)
		if err != nil {
			return err
		}
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return err
		}
	}
	return nil
}

func (c *natsClient) Read(n int, wait bool, visit func([]byte)) (got int, err error) {
	if c.consumer == nil {
		c.consumer, err = c.js.Consumer(context.Background(), c.stream, "bench")
		if err != nil {
			return 0, err
		}
	}
	var batch jetstream.MessageBatch
	if wait {
		batch, err = c.consumer.Fetch(n, jetstream.FetchMaxWait(200*time.Millisecond))
	} else {
		batch, err = c.consumer.FetchNoWait(n)
	}
	if err != nil {
		return 0, err
	}
	c.taken = c.taken[:0]
	for m := range batch.Messages() {
		c.taken = append(c.taken, m)
		if visit != nil {
			visit(m.Data())
		}
	}
	return len(c.taken), batch.Error()
}

// Ack waits only for the last acknowledgement, which the server handles after the others.
func (c *natsClient) Ack() (err error) {
	for _, m := range c.taken[:len(c.taken)-1] {
		err = errors.Join(err, m.Ack())
	}
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	return errors.Join(err, c.taken[len(c.taken)-1].DoubleAck(ctx))
}
