package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/spf13/cobra"

	"quorill/cluster/watch"
)

// adminTimeout is above the time after which a node gives its own error.
const adminTimeout = 10 * time.Second

// A target is the node that a subcommand asks.
type target struct {
	addr, user, passwordFile, caFile string
	tls, asJSON                      bool
	// known holds the files, which may be pipes that can be read only once.
	known *redis.Options
}

func (t *target) addFlags(cmd *cobra.Command) *cobra.Command {
	f := cmd.Flags()
	f.StringVar(&t.addr, "addr", defaultAddr, "client `host:port` of any node")
	f.StringVar(&t.user, "user", "", "the user's `name` (default: default)")
	f.StringVar(&t.passwordFile, "password-file", "", "`file` with the user's password")
	f.BoolVar(&t.tls, "tls", false, "connect with TLS, trusting the system's authorities")
	f.StringVar(&t.caFile, "tls-ca-file", "", "connect with TLS, trusting the certificates in this `file`")
	f.BoolVar(&t.asJSON, "json", false, "print JSON")
	return cmd
}

// options hide no failure: nothing is sent twice.
func (t *target) options() (o *redis.Options, err error) {
	if t.known == nil {
		if t.known, err = t.readOptions(); err != nil {
			return nil, err
		}
	}
	return new(*t.known), nil
}

func (t *target) readOptions() (o *redis.Options, err error) {
	logging.Disable()
	o = &redis.Options{
		Addr: t.addr, Username: t.user, ReadTimeout: adminTimeout, MaxRetries: -1, DialerRetries: 1, DisableIdentity: true, Protocol: 2,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if err := checkAddr("--addr", t.addr); err != nil {
		return nil, err
	} else if t.user != "" && t.passwordFile == "" {
		return nil, errors.New("--user needs --password-file")
	}
	if o.Password, err = readSecret("--password-file", t.passwordFile, 1); err == nil && (t.tls || t.caFile != "") {
		host, _, _ := net.SplitHostPort(t.addr)
		o.TLSConfig = &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
		o.TLSConfig.RootCAs, err = readAuthorities("--tls-ca-file", t.caFile)
	}
	return o, err
}

// use calls do with a connection, and explains its error. A timeout of -1 means none.
func (t *target) use(ctx context.Context, timeout time.Duration, do func(*redis.Client) error) error {
	options, err := t.options()
	if err != nil {
		return err
	}
	options.ReadTimeout, options.PoolSize = timeout, 1
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	return t.explain(ctx, do(client))
}

func (t *target) explain(ctx context.Context, err error) error {
	_, refused := errors.AsType[redis.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case redis.IsAuthError(err):
		return fmt.Errorf("%s wants its password: pass the right --password-file, and --user if it has several", t.addr)
	case redis.IsPermissionError(err):
		return fmt.Errorf("%w: pass the --user of an operator, who has `~* +@all`", err)
	case redis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%s is not a Quorill node, or is an older one: check --addr", t.addr)
	case redis.HasErrorPrefix(err, "CLUSTERDOWN"):
		return fmt.Errorf("%w; see `quorill status`", err)
	case untrusted:
		return fmt.Errorf("%w: pass its authority's certificate as --tls-ca-file, and a name that it has as --addr", err)
	case notTLS:
		return fmt.Errorf("%s does not speak TLS: leave out --tls and --tls-ca-file", t.addr)
	case refused:
		return errors.New(strings.Replace(strings.TrimPrefix(err.Error(), "ERR "), "this port needs TLS", t.addr+" needs TLS: pass --tls or --tls-ca-file", 1))
	default:
		return fmt.Errorf("no answer from %s (%w): pass --addr of a running node, with --tls if it has a certificate; those of `quorill dev` are 127.0.0.1:7001 to 7003", t.addr, err)
	}
}

// ask sends one command, and returns its reply.
func (t *target) ask(ctx context.Context, timeout time.Duration, args ...any) (reply string, err error) {
	err = t.use(ctx, timeout, func(c *redis.Client) (err error) { reply, err = c.Do(ctx, args...).Text(); return err })
	return reply, err
}

func askJSON[T any](ctx context.Context, t *target, timeout time.Duration, name string) (value T, err error) {
	reply, err := t.ask(ctx, timeout, name)
	if err == nil {
		err = json.Unmarshal([]byte(reply), &value)
	}
	return value, err
}

// report prints a subcommand's result: the value as JSON, or else the rows as a table.
func report[T any](cmd *cobra.Command, asJSON bool, value T, rows ...string) error {
	if asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, strings.Join(rows, "\n")+"\n")
	return cmp.Or(err, table.Flush())
}

// showProgress prints a line every second, until stop is called.
func showProgress(cmd *cobra.Command, line func() string) (stop func()) {
	ctx, cancel := context.WithCancel(cmd.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for began := time.Now(); watch.Pause(ctx, time.Second); {
			cmd.PrintErrf("%4.0f s  %s\n", time.Since(began).Seconds(), line())
		}
	}()
	return func() { cancel(); <-done }
}
