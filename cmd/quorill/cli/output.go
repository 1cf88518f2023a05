package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster/watch"
)

// printResult prints a subcommand's result: the value as JSON, or else the rows as a table with tabs between columns.
func printResult[T any](cmd *cobra.Command, asJSON bool, value T, rows ...string) error {
	if asJSON {
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, err := io.WriteString(table, strings.Join(rows, "\n")+"\n")
	return cmp.Or(err, table.Flush())
}

// showProgress prints a line to standard error every second, until stop is called.
func showProgress(cmd *cobra.Command, line func() string) (stop func()) {
	ctx, cancel := context.WithCancel(cmd.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		began := time.Now()
		for watch.Pause(ctx, time.Second) {
			cmd.PrintErrf("%4.0f s  %s\n", time.Since(began).Seconds(), line())
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
