package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/spf13/cobra"

	"quorill/cluster"
)

const (
	// adminTimeout is longer than a node takes to give up on a command, so that the user sees the node's own error.
	adminTimeout = 10 * time.Second
	// probeTimeout is longer than a node waits for the other members when it is asked for the status.
	probeTimeout = 3 * time.Second
	// noTimeout makes the client wait for a reply for as long as it takes.
	noTimeout = -1
)

// errInterrupted ends a subcommand that got SIGINT or SIGTERM.
var errInterrupted = errors.New("interrupted")

// A target is the running node to which a subcommand sends its commands, as the shared client flags describe it.
type target struct {
	// addrs are the nodes that the user named. addr is the one of them in use, once there is one.
	addrs []string
	addr  string

	user, passwordFile, caFile string
	tls, asJSON                bool
	// cachedOptions keeps what was read from the files, which may be pipes that can be read only once.
	cachedOptions *redis.Options
}

// addFlags gives cmd the client flags, and returns it.
func (t *target) addFlags(cmd *cobra.Command) *cobra.Command {
	f := cmd.Flags()
	f.StringSliceVar(&t.addrs, "addr", []string{defaultAddr},
		"client `host:port,...` of any nodes; the first that sees a healthy majority is used")
	f.StringVar(&t.user, "user", "", "the user's `name` (default: default)")
	f.StringVar(&t.passwordFile, "password-file", "", "`file` with the user's password")
	f.BoolVar(&t.tls, "tls", false, "connect with TLS, trusting the system's authorities")
	f.StringVar(&t.caFile, "tls-ca-file", "", "connect with TLS, trusting the certificates in this `file`")
	f.BoolVar(&t.asJSON, "json", false, "print JSON")
	return cmd
}

// options returns a copy of the client options. They turn off retries, so that no failure is hidden and no command is
// sent twice. The first call chooses the node, and all later commands go to that one.
func (t *target) options(ctx context.Context) (o *redis.Options, err error) {
	if t.cachedOptions == nil {
		t.cachedOptions, err = t.readOptions()
		if err != nil {
			return nil, err
		}
	}
	if t.addr == "" {
		t.addr, err = t.chooseNode(ctx)
		if err != nil {
			return nil, err
		}
	}
	o = new(*t.cachedOptions)
	o.Addr = t.addr
	if o.TLSConfig != nil {
		o.TLSConfig = o.TLSConfig.Clone()
		o.TLSConfig.ServerName, _, _ = net.SplitHostPort(t.addr)
	}
	return o, nil
}

// chooseNode returns the first of the addresses whose node sees a healthy majority, or else the first that answers.
// It asks only for the status, so that the subcommand's own command is never sent to two nodes.
func (t *target) chooseNode(ctx context.Context) (string, error) {
	if len(t.addrs) == 1 {
		return t.addrs[0], nil
	}
	var answering string
	var failures []error
	for _, addr := range t.addrs {
		candidate := *t
		candidate.addr = addr
		status, err := candidate.status(ctx, probeTimeout)
		silence, isSilent := errors.AsType[noAnswer](err)
		switch {
		case ctx.Err() != nil:
			return "", errInterrupted
		case status.Healthy:
			return addr, nil
		case isSilent:
			failures = append(failures, silence)
		case answering == "":
			// An error counts too: the user may lack the right to Q.STATUS, and have the one that matters.
			answering = addr
		}
	}
	if answering == "" {
		return "", fmt.Errorf("%w\nNo node answers: %s", errors.Join(failures...), noAnswerAdvice)
	}
	return answering, nil
}

func (t *target) readOptions() (*redis.Options, error) {
	logging.Disable()
	if len(t.addrs) == 0 {
		return nil, errors.New("--addr is empty")
	}
	for i, addr := range t.addrs {
		t.addrs[i] = strings.TrimSpace(addr)
		if err := checkAddr("--addr", t.addrs[i]); err != nil {
			return nil, err
		}
	}
	if t.user != "" && t.passwordFile == "" {
		return nil, errors.New("--user needs --password-file")
	}
	password, err := readSecret("--password-file", t.passwordFile, 1)
	if err != nil {
		return nil, err
	}
	o := &redis.Options{
		Username:                 t.user,
		Password:                 password,
		ReadTimeout:              adminTimeout,
		MaxRetries:               -1,
		DialerRetries:            1,
		DisableIdentity:          true,
		Protocol:                 2,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if t.tls || t.caFile != "" {
		authorities, err := readAuthorities("--tls-ca-file", t.caFile)
		if err != nil {
			return nil, err
		}
		o.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	}
	return o, nil
}

// withClient calls do with a client that has one connection, and adds advice to the error that it returns.
func (t *target) withClient(ctx context.Context, timeout time.Duration, do func(*redis.Client) error) error {
	options, err := t.options(ctx)
	if err != nil {
		return err
	}
	options.ReadTimeout = timeout
	if timeout != noTimeout {
		options.DialTimeout = timeout
	}
	options.PoolSize = 1
	client := redis.NewClient(options)
	defer func() { _ = client.Close() }()
	// Closing the client is what interrupts a command that is waiting for its reply.
	stopWatching := context.AfterFunc(ctx, func() { _ = client.Close() })
	defer stopWatching()
	return t.explain(ctx, do(client))
}

// explain turns a client's error into one that says which flag to change.
func (t *target) explain(ctx context.Context, err error) error {
	_, refused := errors.AsType[redis.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errInterrupted
	case redis.IsAuthError(err):
		return fmt.Errorf("%s wants its password: pass the right --password-file, and --user if it has several", t.addr)
	case redis.IsPermissionError(err):
		return fmt.Errorf("%w: pass the --user of an operator, who has `~* +@all`", err)
	case redis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%s is not the client port of a Quorill node, or that node is too old: check --addr", t.addr)
	case redis.HasErrorPrefix(err, "CLUSTERDOWN"):
		return fmt.Errorf("%w; see `quorill status`", err)
	case untrusted:
		return fmt.Errorf("%w: pass its authority's certificate as --tls-ca-file, and a name that it has as --addr",
			err)
	case notTLS:
		return fmt.Errorf("%s does not speak TLS: leave out --tls and --tls-ca-file", t.addr)
	case refused:
		text := strings.TrimPrefix(err.Error(), "ERR ")
		text = strings.Replace(text, "this port needs TLS", t.addr+" needs TLS: pass --tls or --tls-ca-file", 1)
		return errors.New(text)
	default:
		return fmt.Errorf("%w: %s", noAnswer{addr: t.addr, cause: err}, noAnswerAdvice)
	}
}

const noAnswerAdvice = "pass --addr of a running node, with --tls if it has a certificate; " +
	"those of `quorill dev` are 127.0.0.1:7001 to 7003"

// A noAnswer is the error for a node that could not be reached, or did not reply.
type noAnswer struct {
	addr  string
	cause error
}

func (e noAnswer) Error() string { return fmt.Sprintf("no answer from %s (%v)", e.addr, e.cause) }

// ask sends one command, and returns its reply.
func (t *target) ask(ctx context.Context, timeout time.Duration, args ...any) (reply string, err error) {
	err = t.withClient(ctx, timeout, func(c *redis.Client) (err error) {
		reply, err = c.Do(ctx, args...).Text()
		return err
	})
	return reply, err
}

// status asks for the cluster's status, and adds what a node of release 0.1.0 leaves out.
func (t *target) status(ctx context.Context, timeout time.Duration) (cluster.Status, error) {
	status, err := askJSON[cluster.Status](ctx, t, timeout, "Q.STATUS")
	status.MarkUpToDate()
	if status.Warnings == nil {
		status.Warnings = []string{}
	}
	return status, err
}

// askJSON sends a command without arguments, and decodes its reply as JSON.
func askJSON[T any](ctx context.Context, t *target, timeout time.Duration, name string) (value T, err error) {
	reply, err := t.ask(ctx, timeout, name)
	if err == nil {
		err = json.Unmarshal([]byte(reply), &value)
	}
	return value, err
}
