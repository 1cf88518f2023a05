// Jepsen tests Quorill's promises under faults. It builds the binary, runs real
// processes on loopback, and knows them only by their ports and files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
	"quorill/internal/rig"
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if rig.CanIsolate() {
		binary.FetchModules(ctx) // the run's own network leads nowhere
		if code, started := rig.RunIsolated(ctx); started {
			os.Exit(code)
		}
	}
	root := &cobra.Command{Use: "jepsen", Short: "Test Quorill under faults", SilenceErrors: true, SilenceUsage: true}
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return rig.EnableLoopback() }
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&reportsDir, "out", "jepsen-reports", "`directory` for reports and the nodes' logs")
	root.AddCommand(runCommand(), defectsCommand(), startupCommand(), failoverCommand(), steadyCommand(), upgradeCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

var reportsDir string

func say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// withProgram builds a variant, and removes it after use.
func withProgram(ctx context.Context, variant binary.Variant, use func(program string) error) error {
	dir, err := os.MkdirTemp("", "quorill-jepsen")
	if err != nil {
		return err
	}
	say("Building the program.")
	program, err := variant.Build(ctx, dir)
	if err == nil {
		err = use(program)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// withCluster prepares a cluster, and removes it after use.
func withCluster(options rig.Options, use func(*rig.Cluster) error) error {
	if err := os.RemoveAll(options.Logs); err != nil {
		return err
	}
	c, err := rig.New(options)
	if err != nil {
		return err
	}
	return errors.Join(use(c), c.Close())
}

// withRunningCluster is withCluster for nodes that have started, and formed a cluster.
func withRunningCluster(ctx context.Context, options rig.Options, use func(*rig.Cluster) error) error {
	return withCluster(options, func(c *rig.Cluster) error {
		if err := startAll(ctx, c); err != nil {
			return err
		}
		return use(c)
	})
}
