package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
	"github.com/spf13/cobra"

	"quorill/cluster"
)

// adminTimeout is above the time after which a node gives its own error.
const adminTimeout = 10 * time.Second

// A target is the node that a subcommand asks.
type target struct{ addr, passwordFile string }

func (t *target) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&t.addr, "addr", defaultAddr, "client `host:port` of any node")
	cmd.Flags().StringVar(&t.passwordFile, "password-file", "", "`file` with the clients' password")
	return cmd
}

// ask sends one command, and returns its reply. A timeout of -1 means none.
func (t *target) ask(ctx context.Context, timeout time.Duration, args ...any) (string, error) {
	if err := checkAddr("--addr", t.addr); err != nil {
		return "", err
	}
	password, err := readSecret("--password-file", t.passwordFile, 1)
	if err != nil {
		return "", err
	}
	logging.Disable()
	client := redis.NewClient(&redis.Options{
		Addr: t.addr, Password: password, ReadTimeout: timeout, MaxRetries: -1, DialerRetries: 1, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	reply, err := client.Do(ctx, args...).Text()
	_, refused := errors.AsType[redis.Error](err)
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return "", errors.New("interrupted")
	case redis.IsAuthError(err):
		return "", fmt.Errorf("%s wants its password: pass the right --password-file", t.addr)
	case redis.HasErrorPrefix(err, "unknown command"):
		return "", fmt.Errorf("%s is not a Quorill node: check --addr", t.addr)
	case refused:
		return "", errors.New(strings.TrimPrefix(err.Error(), "ERR "))
	default:
		return "", fmt.Errorf("no answer from %s (%w): pass --addr of a running node; those of `quorill dev` are 127.0.0.1:7001 to 7003", t.addr, err)
	}
}

func askJSON[T any](ctx context.Context, t *target, timeout time.Duration, name string) (value T, err error) {
	reply, err := t.ask(ctx, timeout, name)
	if err == nil {
		err = json.Unmarshal([]byte(reply), &value)
	}
	return value, err
}

func printTable(out io.Writer, rows []string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, strings.Join(rows, "\n")+"\n"); err != nil {
		return err
	}
	return table.Flush()
}

func statusCommand() *cobra.Command {
	var t target
	var asJSON bool
	cmd := t.addFlags(&cobra.Command{
		Use: "status", Short: "Show the members, their roles and how far behind each is", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := askJSON[cluster.Status](cmd.Context(), &t, adminTimeout, "Q.STATUS")
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), status)
			} else if len(status.Members) > 0 {
				err = printTable(cmd.OutOrStdout(), statusRows(status))
			}
			switch {
			case err == nil && len(status.Members) == 0:
				err = fmt.Errorf("%s has not joined a cluster yet; its log says why", t.addr)
			case err == nil && !status.Healthy:
				err = errors.New("no healthy majority: start the missing nodes, and keep every data directory")
			}
			return err
		},
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func statusRows(status cluster.Status) []string {
	rows := []string{"NODE\tROLE\tCLIENTS\tPEERS\tAPPLIED\tBEHIND\tNOTE"}
	for _, m := range status.Members {
		if m.Error != "" {
			rows = append(rows, fmt.Sprintf("%s\t%s\t-\t%s\t-\t-\t%s", m.Name, m.Role, m.PeerAddr, m.Error))
			continue
		}
		var notes []string
		if !m.Voter {
			notes = append(notes, "no vote yet")
		}
		if m.DiskShort {
			notes = append(notes, "disk nearly full")
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d\t%s",
			m.Name, m.Role, m.ClientAddr, cmp.Or(m.PeerAddr, "-"), m.AppliedIndex, m.Behind, strings.Join(notes, ", ")))
	}
	if status.Healthy {
		rows = append(rows, fmt.Sprintf("\nCluster %s has a healthy majority, led by %s in term %d.", status.Cluster, status.Leader, status.Term))
	}
	return rows
}

func verifyCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "verify", Short: "Compare the replicas' digests at one log index", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			digests, err := askJSON[[]cluster.Digest](cmd.Context(), &t, -1, "Q.VERIFY")
			if err != nil {
				return err
			}
			rows := []string{"NODE\tINDEX\tDIGEST"}
			for _, d := range digests {
				if d.Error != "" {
					rows = append(rows, fmt.Sprintf("%s\t-\t%s", d.Name, d.Error))
				} else {
					rows = append(rows, fmt.Sprintf("%s\t%d\t%s", d.Name, d.Index, d.Digest))
				}
			}
			verdict := compareDigests(digests)
			if verdict == nil {
				rows = append(rows, fmt.Sprintf("\nAll replicas agree at log index %d.", digests[0].Index))
			}
			return errors.Join(printTable(cmd.OutOrStdout(), rows), verdict)
		},
	})
}

func compareDigests(digests []cluster.Digest) error {
	var missing []string
	distinct := map[string]bool{}
	for _, d := range digests {
		if d.Error != "" {
			missing = append(missing, d.Name)
		} else {
			distinct[d.Digest] = true
		}
	}
	switch {
	case len(distinct) > 1:
		return errors.New("the replicas DIFFER: keep a copy of every data directory before you replace a node")
	case len(missing) > 0 || len(distinct) == 0:
		return fmt.Errorf("could not verify %s; the others agree", strings.Join(missing, ", "))
	}
	return nil
}

func leaderCommand() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use: "leader", Short: "Act on the leadership", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(t.addFlags(&cobra.Command{
		Use: "transfer [ID]", Short: "Move the leadership to the named node, or to any other", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := []any{"Q.TRANSFER"}
			if len(args) == 1 {
				request = append(request, args[0])
			}
			leader, err := t.ask(cmd.Context(), adminTimeout, request...)
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is the leader.\n", leader)
			}
			return err
		},
	}))
	return cmd
}
