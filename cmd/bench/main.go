// Bench measures the quorill binary: its speed beside Redis and NATS, and how it copes with large keys, many keys,
// timers, heavy commands and an import. It prints what it measures, and neither passes nor fails.
//
// It is not part of a release. Like the fault suite, it knows a node only as a process with ports and files, and may
// not import the server's packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/binary"
)

const (
	// timeout is for anything that should be far quicker, such as a reply or the forming of a cluster.
	timeout      = 2 * time.Minute
	payloadBytes = 100
)

// These are set by flags. The program is the binary under test, and logsDir takes its nodes' output.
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
	root.AddCommand(speedCommand(), sizeCommand(), enduranceCommand(), queueCommand(), limitsCommand(),
		sortedSetCommand(), jobsCommand(), importCommand(), typesCommand())
	if err == nil {
		err = errors.Join(root.ExecuteContext(ctx), os.RemoveAll(scratch))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func printLine(format string, args ...any) { fmt.Printf(format+"\n", args...) }
