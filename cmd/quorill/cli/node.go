package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"quorill/cluster"
	"quorill/cluster/forward"
	"quorill/server"
)

const (
	// handoverTimeout is how long a node that is stopping may take to hand over its leadership.
	handoverTimeout = 4 * time.Second
	// drainTimeout is long enough for a command in flight to get its outcome or its error.
	drainTimeout = forward.CommandTimeout + time.Second
)

// runNode is the life of a node's process. It returns when ctx ends, the node is removed from its cluster, or it fails.
func runNode(ctx context.Context, o *serveOptions, log *slog.Logger) error {
	reloadSignals := make(chan os.Signal, 1)
	signal.Notify(reloadSignals, syscall.SIGHUP)
	nodeConfig, serverConfig, err := o.configs(log)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		tuneGC(0)
	}

	// The client port is bound first, because the node tells its peers that address.
	clients, err := server.Listen(o.listen, serverConfig)
	if err != nil {
		return err
	}
	peerAddr := nodeConfig.Peers[o.id]
	nodeConfig.ClientAddr = o.clientAddr(clients.Addr(), peerAddr)
	nodeConfig.Profile = o.profile(clients, peerAddr)
	nodeConfig.OnSync = clients.ObserveSync
	node, err := startNode(ctx, nodeConfig)
	if errors.Is(err, errInterrupted) {
		log.Info("stopping before the node has started")
		return nil
	}
	if err != nil {
		return err
	}
	clients.Serve(node)
	log.Info("serving", "addr", clients.Addr(), "dir", o.dir)
	if o.sentinelListen != "" {
		log.Info("the Sentinel port is up", "addr", clients.SentinelAddr())
	}
	if o.http != "" {
		log.Info("the console and metrics are up", "http", clients.HTTPAddr())
	}

	for {
		select {
		case <-reloadSignals:
			reloadCredentials(o.credentials, clients, log)
		case <-node.Stopped():
			return node.Err()
		case <-node.Dismissed():
			log.Info("this node has been removed from the cluster; to join again it needs an empty directory")
			return stopNode(ctx, node, clients, log)
		case <-ctx.Done():
			return stopNode(ctx, node, clients, log)
		}
	}
}

// startNode starts a node, which can take long, and returns errInterrupted if ctx ends first. The process may then exit
// at once, because a node's directory is safe from a crash at any point.
func startNode(ctx context.Context, config cluster.Config) (*cluster.Node, error) {
	type outcome struct {
		node *cluster.Node
		err  error
	}
	started := make(chan outcome, 1)
	go func() {
		node, err := cluster.Start(config)
		started <- outcome{node, err}
	}()
	select {
	case o := <-started:
		return o.node, o.err
	case <-ctx.Done():
		return nil, errInterrupted
	}
}

// stopNode shuts a node down in an orderly way.
func stopNode(ctx context.Context, node *cluster.Node, clients *server.Server, log *slog.Logger) error {
	log.Info("stopping")
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		retireAndDrain(ctx, node, clients)
	}()
	select {
	case <-drained:
	case <-node.Stopped():
		// The drain may never end, as a client's read may be stuck in the storage that failed.
	}
	if err := node.Err(); err != nil {
		return err
	}
	return node.Close()
}

// retireAndDrain hands over the node's leadership, and then lets the commands in flight finish.
func retireAndDrain(ctx context.Context, node *cluster.Node, clients *server.Server) {
	handover, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverTimeout)
	defer cancel()
	node.Retire(handover)
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	clients.Shutdown(drain)
}

// reloadCredentials reads the password, the users and the certificate again. A mistake in them changes nothing.
func reloadCredentials(files credentialFiles, clients *server.Server, log *slog.Logger) {
	credentials, err := files.read()
	if err == nil {
		err = clients.Reload(credentials)
	}
	if err != nil {
		log.Error("cannot reload; the old users and certificate stay", "error", err)
		return
	}
	log.Info("reloaded the users and the certificate")
}
