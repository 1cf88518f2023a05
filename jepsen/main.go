// Jepsen tests Quorill's promises under faults, in the manner of the Jepsen framework. It builds the binary, runs real
// processes on loopback, and knows them only by their ports, files and failpoints. It may not import the server's
// packages.
//
// In the subcommand run, package workload's clients make calls while package nemesis applies faults, and package
// monitor probes each node. All record into one history, which package check judges and package report draws.
//
// The other subcommands are narrower. Defects shows that the checks catch deliberate bugs, failover measures what one
// node's failure costs, startup forms clusters, steady looks for needless elections, and upgrade replaces the binary
// under load. This package owns only the subcommands, and how each puts those parts together.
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
		binary.FetchModules(ctx) // The isolated run has no network from which to fetch them.
		if code, started := rig.RunIsolated(ctx); started {
			os.Exit(code)
		}
	}
	root := &cobra.Command{Use: "jepsen", Short: "Test Quorill under faults", SilenceErrors: true, SilenceUsage: true}
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return rig.EnableLoopback() }
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().StringVar(&reportsDir, "out", "jepsen-reports",
		"`directory` for reports and the nodes' logs")
	root.AddCommand(runCommand(), defectsCommand(), startupCommand(), failoverCommand(), steadyCommand(),
		upgradeCommand())
	if err := root.ExecuteContext(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted")
		}
		fmt.Fprintln(os.Stderr, "jepsen:", err)
		os.Exit(1)
	}
}

// reportsDir is the value of --out.
var reportsDir string

func printLine(format string, args ...any) { fmt.Printf(format+"\n", args...) }
