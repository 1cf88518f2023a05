package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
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
	drainTime = forward.Patience + time.Second
)

type serveOptions struct {
	id, dir, listen, peerListen string
	advertise, masterName       string
	peers                       []string
	passwordFile, secretFile    string
	maxRequestBytes             int
	logLevel                    slog.Level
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
	f.StringVar(&o.passwordFile, "password-file", "", "`file` with the clients' password; needed off loopback")
	f.StringVar(&o.secretFile, "secret-file", "", "`file` with the secret that all nodes share; needed off loopback")
	f.IntVar(&o.maxRequestBytes, "max-request-bytes", server.DefaultMaxRequestBytes, "the largest request, in `bytes`")
	f.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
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
	clients = server.Config{MaxRequestBytes: o.maxRequestBytes, MasterName: o.masterName, Version: version(), Log: log}
	if o.maxRequestBytes < server.LeastMaxRequestBytes || o.maxRequestBytes > server.MostMaxRequestBytes {
		return node, clients, fmt.Errorf("--max-request-bytes must be from %d to %d", server.LeastMaxRequestBytes, server.MostMaxRequestBytes)
	}
	err = checkAddr("--listen", o.listen)
	if err == nil && o.peerListen != "" {
		err = checkAddr("--peer-listen", o.peerListen)
	}
	if err == nil {
		err = o.checkDiscovery()
	}
	if err == nil {
		node.Peers, err = o.parsePeers()
	}
	if err == nil {
		node.Secret, err = readSecret("--secret-file", o.secretFile, minPeerSecretBytes)
	}
	if err == nil {
		clients.Password, err = readSecret("--password-file", o.passwordFile, 1)
	}
	return node, clients, err
}

func (o *serveOptions) serve(ctx context.Context, log *slog.Logger) error {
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
	nodeConfig.ClientAddr = o.clientAddr(clients.Addr(), nodeConfig.Peers)
	node, err := cluster.Start(nodeConfig)
	if err != nil {
		return err
	}
	clients.Serve(node)
	log.Info("serving", "addr", clients.Addr(), "dir", o.dir)

	select {
	case <-node.Stopped():
		return node.Err()
	case <-ctx.Done():
	}
	log.Info("stopping")
	handover, cancel := context.WithTimeout(context.WithoutCancel(ctx), handoverTime)
	defer cancel()
	node.Retire(handover)
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	clients.Shutdown(drain)
	if err := node.Err(); err != nil {
		return err
	}
	return node.Close()
}
