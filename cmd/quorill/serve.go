package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster"
	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/server"
)

const (
	defaultAddr = "127.0.0.1:6379"
	defaultDir  = "quorill-data"

	// Most of the heap is buffers, which cost the collector little. So it can run often,
	// and keep the peak at one and a half times what is in use.
	gcPercent = 50

	handoverTime = 4 * time.Second
	// drainTime lets a command in flight get its outcome or its error.
	drainTime = forward.CommandTimeout + time.Second
)

type serveOptions struct {
	id, dir, listen, peerListen string
	advertise, masterName       string
	peers                       []string
	secretFile, http            string
	httpHosts                   []string
	credentials                 credentialFiles
	slowlogThreshold            time.Duration
	maxRequestBytes             int
	logLevel                    slog.Level
	skip                        skipFlag
}

func serveCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use: "serve", Short: "Run one node", Args: cobra.NoArgs,
		Example: "  quorill serve\n" +
			"  quorill serve --id n1 --dir n1 --listen 127.0.0.1:7001 \\\n" +
			"      --peers n1=127.0.0.1:7101,n2=127.0.0.1:7102,n3=127.0.0.1:7103",
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: o.logLevel}))
			return o.serve(cmd.Context(), log.With("node", o.id))
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.id, "id", "n1", "this node's `name`")
	f.StringVar(&o.dir, "dir", defaultDir, "the data `directory`")
	f.StringVar(&o.listen, "listen", defaultAddr, "`host:port` for clients")
	f.StringVar(&o.advertise, "advertise", "", "`host:port` that clients are told for this node, behind NAT or in a container (default: --listen)")
	f.StringVar(&o.masterName, "master-name", server.DefaultMasterName, "the `name` that Sentinel clients ask for, the same on all nodes")
	f.StringVar(&o.peerListen, "peer-listen", "", "`host:port` for other nodes (default: this node's in --peers)")
	f.StringSliceVar(&o.peers, "peers", nil, "every node, this one too, as `name=host:port,...`")
	f.StringVar(&o.credentials.password, "password-file", "", "`file` with the default user's password; this or --users-file is needed off loopback")
	f.StringVar(&o.credentials.users, "users-file", "", "`file` with named users, in Redis's ACL syntax")
	f.StringVar(&o.credentials.certificate, "tls-cert-file", "", "`file` with the certificate chain for clients and HTTP, which then need TLS")
	f.StringVar(&o.credentials.key, "tls-key-file", "", "`file` with its private key")
	f.StringVar(&o.http, "http", "", "`host:port` for the console, metrics, probes and pprof (default: off)")
	f.StringSliceVar(&o.httpHosts, "http-hosts", nil, "more host `names` by which browsers may reach the console")
	f.DurationVar(&o.slowlogThreshold, "slowlog-threshold", server.DefaultSlowlogThreshold, "how long a command must take to be in SLOWLOG")
	f.StringVar(&o.secretFile, "secret-file", "", "`file` with the secret that all nodes share; needed off loopback")
	f.IntVar(&o.maxRequestBytes, "max-request-bytes", server.DefaultMaxRequestBytes, "the largest request, in `bytes`")
	f.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
	o.skip.addTo(f)
	return cmd
}

func checkAddr(flag, addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%s: %q is not host:port", flag, addr)
	}
	return nil
}

func (o *serveOptions) parsePeers() (map[string]string, error) {
	peers, owners := map[string]string{}, map[string]string{}
	for _, item := range o.peers {
		name, addr, found := strings.Cut(strings.TrimSpace(item), "=")
		if !found {
			return nil, fmt.Errorf("--peers: %q is not name=host:port", item)
		}
		if err := member.CheckName(name); err != nil {
			return nil, fmt.Errorf("--peers: %w", err)
		}
		switch err := checkAddr("--peers", addr); {
		case err != nil:
			return nil, err
		case strings.HasSuffix(addr, ":0"):
			return nil, fmt.Errorf("--peers: nobody could dial %s at port 0", name)
		case peers[name] != "":
			return nil, fmt.Errorf("--peers: %s is listed twice", name)
		case owners[addr] != "":
			return nil, fmt.Errorf("--peers: %s and %s have the same address, %s", owners[addr], name, addr)
		}
		peers[name], owners[addr] = addr, name
	}
	if len(peers) > 0 && peers[o.id] == "" {
		return nil, fmt.Errorf("--peers must list this node too, and has no %s: check --id", o.id)
	}
	return peers, nil
}

// checkDiscovery keeps both to single words, as Sentinel's events need.
func (o *serveOptions) checkDiscovery() error {
	if member.CheckName(o.masterName) != nil {
		return fmt.Errorf("--master-name: %q must be up to 63 letters, digits, dots, dashes and underscores", o.masterName)
	} else if o.advertise == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(o.advertise)
	n, _ := strconv.ParseUint(port, 10, 64)
	if n == 0 || n > math.MaxUint16 || !regexp.MustCompile(`^[\w.:%-]+$`).MatchString(host) || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("--advertise: %q is not a host:port that a client could dial", o.advertise)
	}
	return nil
}

// clientAddr returns where clients find this node. On a wildcard address, that is the
// host by which its peers do.
func (o *serveOptions) clientAddr(bound net.Addr, peers map[string]string) string {
	host, port, _ := net.SplitHostPort(bound.String())
	if peerHost, _, _ := net.SplitHostPort(peers[o.id]); peerHost != "" && net.ParseIP(host).IsUnspecified() {
		host = peerHost
	}
	return cmp.Or(o.advertise, net.JoinHostPort(host, port))
}

func (o *serveOptions) configs(log *slog.Logger) (node cluster.Config, clients server.Config, err error) {
	node = cluster.Config{Name: o.id, Dir: o.dir, PeerListen: o.peerListen, Log: log}
	clients = server.Config{
		MaxRequestBytes: o.maxRequestBytes, MasterName: o.masterName, HTTP: o.http, SlowlogThreshold: max(1, o.slowlogThreshold), Version: version(), Log: log,
	}
	if o.maxRequestBytes < server.LeastMaxRequestBytes || o.maxRequestBytes > server.MostMaxRequestBytes {
		return node, clients, fmt.Errorf("--max-request-bytes must be from %d to %d", server.LeastMaxRequestBytes, server.MostMaxRequestBytes)
	}
	err = checkAddr("--listen", o.listen)
	if err == nil && o.peerListen != "" {
		err = checkAddr("--peer-listen", o.peerListen)
	}
	if err == nil && o.http != "" {
		err = checkAddr("--http", o.http)
	}
	if err == nil {
		err = o.checkDiscovery()
	}
	if err == nil {
		node.Skip, err = o.skip.parse()
	}
	if err == nil {
		node.Peers, err = o.parsePeers()
	}
	if err == nil {
		node.Secret, err = readSecret("--secret-file", o.secretFile, minPeerSecretBytes)
	}
	if err == nil {
		clients.Credentials, err = o.credentials.read()
	}
	for _, addr := range append([]string{o.http, o.listen, o.advertise, node.Peers[o.id]}, o.httpHosts...) {
		if host, _, _ := strings.Cut(strings.TrimSpace(addr), ":"); host != "" {
			clients.HTTPHosts = append(clients.HTTPHosts, host)
		}
	}
	return node, clients, err
}

func (o *serveOptions) serve(ctx context.Context, log *slog.Logger) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	nodeConfig, serverConfig, err := o.configs(log)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	clients, err := server.Listen(o.listen, serverConfig)
	if err != nil {
		return err
	}
	nodeConfig.ClientAddr, nodeConfig.OnSync = o.clientAddr(clients.Addr(), nodeConfig.Peers), clients.ObserveSync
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
	if o.http != "" {
		log.Info("the console and metrics are up", "http", clients.HTTPAddr())
	}

	for running := true; running; {
		select {
		case <-hangups:
			o.reload(clients, log)
		case <-node.Stopped():
			return node.Err()
		case <-node.Dismissed():
			log.Info("this node has been removed from the cluster; to join again it needs an empty directory")
			running = false
		case <-ctx.Done():
			running = false
		}
	}
	log.Info("stopping")
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		retireAndDrain(ctx, node, clients)
	}()
	select {
	case <-drained:
	case <-node.Stopped(): // a client's read may be stuck in the storage that failed
	}
	if err := node.Err(); err != nil {
		return err
	}
	return node.Close()
}

var errInterrupted = errors.New("interrupted")

// startNode gives up when ctx ends, since a start can take long. The process may then exit
// at once: a node's directory is safe from a crash at any point.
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

func retireAndDrain(ctx context.Context, node *cluster.Node, clients *server.Server) {
	handover, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverTime)
	defer cancel()
	node.Retire(handover)
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	clients.Shutdown(drain)
}

func (o *serveOptions) reload(clients *server.Server, log *slog.Logger) {
	credentials, err := o.credentials.read()
	if err == nil {
		err = clients.Reload(credentials)
	}
	if err != nil {
		log.Error("cannot reload; the old users and certificate stay", "error", err)
	} else {
		log.Info("reloaded the users and the certificate")
	}
}
