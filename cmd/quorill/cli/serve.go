package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster"
	"quorill/cluster/member"
	"quorill/server"
)

// serveOptions holds the flags of serve, and turns them into the configurations of the node and the server.
type serveOptions struct {
	id, dir, listen, peerListen       string
	advertise, masterName             string
	sentinelListen, sentinelAdvertise string
	peers                             []string
	secretFile, http                  string
	consoleURL                        string
	httpHosts                         []string
	credentials                       credentialFiles
	slowlogThreshold                  time.Duration
	maxRequestBytes                   int
	logLevel                          slog.Level
	skip                              skipFlag
	version                           string
}

func serveCommand(version string) *cobra.Command {
	o := serveOptions{version: version}
	cmd := &cobra.Command{
		Use: "serve", Short: "Run one node", Args: cobra.NoArgs,
		Example: "  quorill serve\n" +
			"  quorill serve --id n1 --dir n1 --listen 127.0.0.1:7001 \\\n" +
			"      --peers n1=127.0.0.1:7101,n2=127.0.0.1:7102,n3=127.0.0.1:7103",
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: o.logLevel}))
			return runNode(cmd.Context(), &o, log.With("node", o.id))
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.id, "id", "n1", "this node's `name`")
	f.StringVar(&o.dir, "dir", defaultDir, "the data `directory`")
	f.StringVar(&o.listen, "listen", defaultAddr, "`host:port` for clients")
	f.StringVar(&o.advertise, "advertise", "",
		"`host:port` that clients are told for this node, behind NAT or in a container (default: --listen)")
	f.StringVar(&o.sentinelListen, "sentinel-listen", "",
		"`host:port` that is only a Sentinel, for the clients that need one (default: off)")
	f.StringVar(&o.sentinelAdvertise, "sentinel-advertise", "",
		"`host:port` that clients are told for that port (default: --sentinel-listen, with the host of --advertise)")
	f.StringVar(&o.masterName, "master-name", server.DefaultMasterName,
		"the `name` that Sentinel clients ask for, the same on all nodes")
	f.StringVar(&o.peerListen, "peer-listen", "", "`host:port` for other nodes (default: this node's in --peers)")
	f.StringSliceVar(&o.peers, "peers", nil, "every node, this one too, as `name=host:port,...`")
	f.StringVar(&o.credentials.password, "password-file", "",
		"`file` with the default user's password; this or --users-file is needed off loopback")
	f.StringVar(&o.credentials.users, "users-file", "", "`file` with named users, in Redis's ACL syntax")
	f.StringVar(&o.credentials.certificate, "tls-cert-file", "",
		"`file` with the certificate chain for clients and HTTP, which then need TLS")
	f.StringVar(&o.credentials.key, "tls-key-file", "", "`file` with its private key")
	f.StringVar(&o.http, "http", "", "`host:port` for the console, metrics, probes and pprof (default: off)")
	f.StringSliceVar(&o.httpHosts, "http-hosts", nil, "more host `names` by which browsers may reach the console")
	f.StringVar(&o.consoleURL, "console-url", "",
		"the `URL` by which other nodes' consoles link to this one, behind NAT or a proxy (default: from --http)")
	f.DurationVar(&o.slowlogThreshold, "slowlog-threshold", server.DefaultSlowlogThreshold,
		"how long a command must take to be in SLOWLOG")
	f.StringVar(&o.secretFile, "secret-file", "", "`file` with the secret that all nodes share; needed off loopback")
	addSizeFlag(f, &o.maxRequestBytes, "max-request-bytes", server.DefaultMaxRequestBytes,
		"the `size` of the largest request, in bytes or like 32MiB")
	f.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "`level`: debug, info, warn or error")
	o.skip.addTo(f)
	return cmd
}

// parsePeers returns the peer address of each node in --peers, by name.
func (o *serveOptions) parsePeers() (map[string]string, error) {
	peers := map[string]string{}
	nameAt := map[string]string{}
	for _, item := range o.peers {
		name, addr, found := strings.Cut(strings.TrimSpace(item), "=")
		if !found {
			return nil, fmt.Errorf("--peers: %q is not name=host:port", item)
		}
		if err := member.CheckName(name); err != nil {
			return nil, fmt.Errorf("--peers: %w", err)
		}
		if err := checkAddr("--peers", addr); err != nil {
			return nil, err
		}
		switch {
		case strings.HasSuffix(addr, ":0"):
			return nil, fmt.Errorf("--peers: nobody could dial %s at port 0", name)
		case peers[name] != "":
			return nil, fmt.Errorf("--peers: %s is listed twice", name)
		case nameAt[addr] != "":
			return nil, fmt.Errorf("--peers: %s and %s have the same address, %s", nameAt[addr], name, addr)
		}
		peers[name] = addr
		nameAt[addr] = name
	}
	if len(peers) > 0 && peers[o.id] == "" {
		return nil, fmt.Errorf("--peers must list this node too, and has no %s: check --id", o.id)
	}
	return peers, nil
}

// checkDiscovery checks the flags by which clients and browsers find this node.
func (o *serveOptions) checkDiscovery() error {
	// The name must be one word, because Sentinel's events separate their fields with spaces.
	if member.CheckName(o.masterName) != nil {
		return fmt.Errorf("--master-name: %q must be up to 63 letters, digits, dots, dashes and underscores",
			o.masterName)
	}
	if o.sentinelAdvertise != "" && o.sentinelListen == "" {
		return errors.New("--sentinel-advertise needs --sentinel-listen")
	}
	return cmp.Or(
		checkAdvertised("--advertise", o.advertise),
		checkAdvertised("--sentinel-advertise", o.sentinelAdvertise),
		o.checkConsoleURL())
}

// configs checks the flags, and reads the files that they name.
func (o *serveOptions) configs(log *slog.Logger) (node cluster.Config, clients server.Config, err error) {
	if err := o.check(); err != nil {
		return node, clients, err
	}
	node, err = o.nodeConfig(log)
	if err != nil {
		return node, clients, err
	}
	clients, err = o.serverConfig(node.Peers[o.id], log)
	return node, clients, err
}

// check finds the mistakes in flags that need no parsing and no file.
func (o *serveOptions) check() error {
	if o.maxRequestBytes < server.LeastMaxRequestBytes || o.maxRequestBytes > server.MostMaxRequestBytes {
		return fmt.Errorf("--max-request-bytes must be from %d KiB to %d MiB",
			server.LeastMaxRequestBytes>>10, server.MostMaxRequestBytes>>20)
	}
	return cmp.Or(
		checkAddr("--listen", o.listen),
		checkOptionalAddr("--peer-listen", o.peerListen),
		checkOptionalAddr("--sentinel-listen", o.sentinelListen),
		checkOptionalAddr("--http", o.http),
		o.checkDiscovery())
}

func (o *serveOptions) nodeConfig(log *slog.Logger) (config cluster.Config, err error) {
	config = cluster.Config{Name: o.id, Dir: o.dir, PeerListen: o.peerListen, Log: log}
	config.Skip, err = o.skip.parse()
	if err != nil {
		return config, err
	}
	config.Peers, err = o.parsePeers()
	if err != nil {
		return config, err
	}
	config.Secret, err = readSecret("--secret-file", o.secretFile, minPeerSecretBytes)
	return config, err
}

func (o *serveOptions) serverConfig(peerAddr string, log *slog.Logger) (config server.Config, err error) {
	config = server.Config{
		MaxRequestBytes:  o.maxRequestBytes,
		MasterName:       o.masterName,
		SentinelListen:   o.sentinelListen,
		HTTP:             o.http,
		SlowlogThreshold: max(1, o.slowlogThreshold), // Zero would select the default.
		Version:          o.version,
		Log:              log,
	}
	// A browser may reach the console by any host name that the flags give for this node.
	for _, addr := range append([]string{o.http, o.listen, o.advertise, peerAddr}, o.httpHosts...) {
		if host, _, _ := strings.Cut(strings.TrimSpace(addr), ":"); host != "" {
			config.HTTPHosts = append(config.HTTPHosts, host)
		}
	}
	if link, err := url.Parse(o.consoleURL); err == nil && link.Host != "" {
		config.HTTPHosts = append(config.HTTPHosts, link.Hostname())
	}
	config.Credentials, err = o.credentials.read()
	return config, err
}
