package system

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"quorill/cmd/quorill/load"
	"quorill/internal/ports"
)

const rabbitConfig = `listeners.tcp.1 = 127.0.0.1:%d
distribution.listener.interface = 127.0.0.1
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = bench0@localhost
cluster_formation.classic_config.nodes.2 = bench1@localhost
cluster_formation.classic_config.nodes.3 = bench2@localhost
log.console = true
log.file = false
`

// erlangFlags keep Erlang's distribution on loopback, and stop it from starting an epmd that would outlive the nodes.
// They also turn off busy waiting, with which each idle node would take CPU from the others.
const erlangFlags = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none"

// RabbitMQ is three nodes. Each job gets a new quorum queue, and its clients use the node that leads it.
type RabbitMQ struct{}

type rabbitCluster struct {
	*servers
	// queue is that of the latest job.
	queue string
}

// With implements System.
func (RabbitMQ) With(ctx context.Context, o Options, use func(Running) error) error {
	if o.Delay > 0 {
		return errNoDelay
	}
	return withServers(ctx, o, "rabbitmq", 3, func(ctx context.Context, s *servers) error {
		c := &rabbitCluster{servers: s}
		if err := c.startNodes(ctx); err != nil {
			return err
		}
		// A node takes clients only once it has joined the cluster.
		for node := range c.ports {
			err := retry(ctx, func() error { return c.withChannel(node, func(*amqp.Channel) error { return nil }) })
			if err != nil {
				return err
			}
		}
		return use(c)
	})
}

func (c *rabbitCluster) startNodes(ctx context.Context) error {
	epmdPort, err := c.pool.Reserve()
	if err != nil {
		return err
	}
	epmd := c.command(ctx, "epmd", "-address", "127.0.0.1", "-port", fmt.Sprint(epmdPort))
	if err := c.start(epmd, "epmd"); err != nil {
		return err
	}
	// The nodes share a home, and would race to create this file.
	if err := os.WriteFile(filepath.Join(c.scratch, ".erlang.cookie"), []byte(rand.Text()), 0o400); err != nil {
		return err
	}
	for node, port := range c.ports {
		path, err := c.writeConfig(node, fmt.Sprintf(rabbitConfig, port))
		if err != nil {
			return err
		}
		cmd := c.command(ctx, "rabbitmq-server", "-noinput")
		cmd.Env = []string{
			"PATH=" + c.Program("") + ":" + os.Getenv("PATH"),
			"HOME=" + c.scratch,
			"LANG=C.UTF-8",
			"ERL_AFLAGS=" + erlangFlags,
			fmt.Sprint("ERL_EPMD_PORT=", epmdPort),
			fmt.Sprintf("RABBITMQ_NODENAME=bench%d@localhost", node),
			fmt.Sprint("RABBITMQ_DIST_PORT=", port+1),
			"RABBITMQ_CONFIG_FILE=" + path,
			"RABBITMQ_MNESIA_BASE=" + c.dir(node),
			"RABBITMQ_LOG_BASE=" + c.dir(node),
			"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(c.dir(node), "plugins"),
			// Its manual advises against binding schedulers to cores that other programs use too.
			"RABBITMQ_SCHEDULER_BIND_TYPE=u",
			// This makes the script replace itself with the server, whose process ID is then known.
			"RABBITMQ_ALLOW_INPUT=true",
		}
		if err := c.startNode(cmd); err != nil {
			return err
		}
	}
	return nil
}

func (c *rabbitCluster) dial(node int) (*rabbitClient, error) {
	conn, err := amqp.Dial("amqp://" + ports.Addr(c.ports[node]))
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &rabbitClient{conn: conn, channel: channel, queue: c.queue}, nil
}

func (c *rabbitCluster) withChannel(node int, use func(*amqp.Channel) error) error {
	client, err := c.dial(node)
	if err != nil {
		return err
	}
	return errors.Join(use(client.channel), client.Close())
}

func (c *rabbitCluster) Run(ctx context.Context, job Job) (load.Result, error) {
	c.queue = rand.Text()[:8]
	const durable, autoDelete, exclusive, noWait = true, false, false, false
	settings := amqp.Table{
		"x-queue-type": "quorum", "x-quorum-initial-group-size": len(c.ports), "x-queue-leader-locator": "client-local",
	}
	for node := range c.ports {
		err := c.withChannel(node, func(channel *amqp.Channel) error {
			// The other nodes must know the first node's queue, or the three are not one cluster.
			declare := channel.QueueDeclarePassive
			if node == 0 {
				declare = channel.QueueDeclare
			}
			_, err := declare(c.queue, durable, autoDelete, exclusive, noWait, settings)
			return err
		})
		if err != nil {
			return load.Result{}, err
		}
	}
	return load.Run(ctx, job.Plan, func() (load.Client, error) { return c.dial(0) })
}

func (c *rabbitCluster) Clear(context.Context) error {
	return c.withChannel(0, func(channel *amqp.Channel) error {
		const ifUnused, ifEmpty, noWait = false, false, false
		_, err := channel.QueueDelete(c.queue, ifUnused, ifEmpty, noWait)
		return err
	})
}

// A rabbitClient is a load.Client for AMQP 0-9-1. The protocol confirms no acknowledgement, so Ack waits for nothing.
type rabbitClient struct {
	conn       *amqp.Connection
	channel    *amqp.Channel
	queue      string
	confirms   []*amqp.DeferredConfirmation
	deliveries <-chan amqp.Delivery
	lastTag    uint64
}

func (c *rabbitClient) Close() error { return c.conn.Close() }

func (c *rabbitClient) Append(payloads [][]byte) error {
	c.confirms = c.confirms[:0]
	for _, payload := range payloads {
		const mandatory, immediate = false, false
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: payload}
		confirm, err := c.channel.PublishWithDeferredConfirm("", c.queue, mandatory, immediate, message)
		if err != nil {
			return err
		}
		c.confirms = append(c.confirms, confirm)
	}
	for _, confirm := range c.confirms {
		if !confirm.Wait() {
			return errors.New("a message was not confirmed")
		}
	}
	return nil
}

// Read takes one message, and always waits a moment for it, as the server pushes them.
func (c *rabbitClient) Read(_ int, _ bool, visit func([]byte)) (got int, err error) {
	if c.deliveries == nil {
		const autoAck, exclusive, noLocal, noWait = false, false, false, false
		c.deliveries, err = c.channel.Consume(c.queue, "", autoAck, exclusive, noLocal, noWait, nil)
		if err != nil {
			return 0, err
		}
	}
	select {
	case delivery, isOpen := <-c.deliveries:
		if !isOpen {
			return 0, amqp.ErrClosed
		}
		c.lastTag = delivery.DeliveryTag
		if visit != nil {
			visit(delivery.Body)
		}
		return 1, nil
	case <-time.After(200 * time.Millisecond):
		return 0, nil
	}
}

func (c *rabbitClient) Ack() error { return c.channel.Ack(c.lastTag, false) }
