// Bench measures the released binary: its speed beside Redis and NATS, and how it bears
// large keys. It reports, and passes no verdict.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
)

const (
	patience     = 2 * time.Minute
	payloadBytes = 100
)

// program is the binary under test, and logsDir takes its output.
var program, logsDir string

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	scratch, err := os.MkdirTemp("", "quorill-bench")
	root := &cobra.Command{
		Use: "bench", Short: "Measure Quorill", SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if program == "" {
				program, err = binary.Variant{}.Build(ctx, scratch)
			}
			return err
		},
	}
	root.PersistentFlags().StringVar(&program, "program", "", "a `binary` to measure (default: built from here)")
	root.PersistentFlags().StringVar(&logsDir, "out", "jepsen-reports/bench", "`directory` for the nodes' logs")
	root.AddCommand(speedCommand(), sizeCommand(), enduranceCommand(), queueCommand(), limitsCommand())
	if err == nil {
		err = errors.Join(root.ExecuteContext(ctx), os.RemoveAll(scratch))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	say("")
	_ = table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// A trio is three running nodes, on default settings.
type trio struct {
	*rig.Cluster
	leader, follower *rig.Node
}

func withTrio(ctx context.Context, use func(*trio) error) error {
	cluster, err := rig.New(rig.Options{Program: program, Nodes: 3, Logs: logsDir})
	if err != nil {
		return err
	}
	t := &trio{Cluster: cluster}
	if err = t.start(ctx); err == nil {
		err = use(t)
	}
	return errors.Join(err, cluster.Close(), ctx.Err())
}

func (t *trio) start(ctx context.Context) error {
	for _, n := range t.Nodes {
		if err := n.Start(); err != nil {
			return err
		}
	}
	if !rig.Await(ctx, patience, func() bool { t.leader = t.Leader(ctx); return t.leader != nil && t.Whole(ctx) }) {
		return errors.New("the nodes did not form a cluster; their logs are in " + logsDir)
	}
	t.follower = t.Others(t.leader)[0]
	return nil
}
