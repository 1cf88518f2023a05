// Bench measures the quorill binary: its speed beside other systems, and how it copes with large keys, many keys,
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
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/system"
	"quorill/internal/binary"
)

const (
	timeout      = system.Timeout
	payloadBytes = 100
)

// These are set by flags. The program is the binary under test.
var (
	program string
	options system.Options
)

func main() {
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	scratch, err := os.MkdirTemp("", "quorill-bench")
	root := &cobra.Command{
		Use: "bench", Short: "Measure Quorill", SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			// The servers run in directories of their own.
			options.Tools, err = filepath.Abs(options.Tools)
			if err == nil && program == "" {
				program, err = binary.Variant{}.Build(ctx, scratch)
			}
			return err
		},
	}
	root.PersistentFlags().StringVar(&program, "program", "", "a `binary` to measure (default: built from here)")
	root.PersistentFlags().StringVar(&options.Logs, "out", "jepsen-reports/bench", "`directory` for the servers' logs")
	root.PersistentFlags().StringVar(&options.Tools, "tools", ".tools/peers", "the `directory` that 'make bench-tools' fills")
	root.AddCommand(speedCommand(), sizeCommand(), memoryCommand(), enduranceCommand(), queueCommand(),
		limitsCommand(), sortedSetCommand(), jobsCommand(), importCommand(), typesCommand())
	if err == nil {
		err = errors.Join(root.ExecuteContext(ctx), os.RemoveAll(scratch))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func printLine(format string, args ...any) { fmt.Printf(format+"\n", args...) }
