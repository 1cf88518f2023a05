package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"quorill/cmd/quorill/load"
	"quorill/internal/ports"
	"quorill/internal/rig"
)

const natsConfig = `server_name: n%d
listen: 127.0.0.1:%d
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: 127.0.0.1:%d, routes: [nats://127.0.0.1:%d, nats://127.0.0.1:%d, nats://127.0.0.1:%d] }
`

// withNATS runs three NATS servers. Each plan gets a new stream with three file replicas, and its clients use the
// server that leads both the stream and its consumer.
func withNATS(server string) func(context.Context, func(runPlanFunc) error) error {
	command := func(i int, dir string, reserved []int) (args []string, config string) {
		config = fmt.Sprintf(natsConfig, i, reserved[i], dir, reserved[i]+1, reserved[0]+1, reserved[1]+1,
			reserved[2]+1)
		return []string{server, "-c", filepath.Join(dir, configFile)}, config
	}
	return func(ctx context.Context, use func(runPlanFunc) error) error {
		return withServers(ctx, 3, command, func(reserved []int) error {
			return use(func(p load.Plan) (result load.Result, err error) {
				name := rand.Text()
				leader := 0
				var admin *natsClient
				dial := func() bool {
					admin, err = dialNATS(reserved[0], name)
					return err == nil
				}
				if !rig.Await(ctx, timeout, dial) {
					return result, err
				}
				defer func() { _ = admin.Close() }()
				create := func() bool {
					leader, err = admin.create(ctx, p.Workload != load.Append)
					return err == nil
				}
				if !rig.Await(ctx, timeout, create) {
					return result, err
				}
				result, err = load.Run(ctx, p, func() (load.Client, error) { return dialNATS(reserved[leader], name) })
				return result, errors.Join(err, admin.js.DeleteStream(ctx, name))
			})
		})
	}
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
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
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
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return errors.Join(err, c.taken[len(c.taken)-1].DoubleAck(ctx))
}
