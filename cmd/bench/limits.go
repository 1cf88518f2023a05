package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/internal/client"
	"quorill/internal/rig"
)

// A heavyCommand is one pipeline at or past a limit, after commands that prepare for it.
type heavyCommand struct {
	name           string
	prepare, heavy [][]string
}

// numbered returns n commands. Each is the words of format, with "#" replaced by a number from 1 to n.
func numbered(n int, format string) (lines [][]string) {
	for i := 1; i <= n; i++ {
		lines = append(lines, strings.Fields(strings.ReplaceAll(format, "#", fmt.Sprint(i))))
	}
	return lines
}

// longCommand returns one command: the words of start, followed by all the words that numbered gives.
func longCommand(start string, n int, format string) [][]string {
	return [][]string{append(strings.Fields(start), slices.Concat(numbered(n, format)...)...)}
}

func line(text string) [][]string { return [][]string{strings.Fields(text)} }

func transaction(steps ...[][]string) [][]string {
	return slices.Concat(line("MULTI"), slices.Concat(steps...), line("EXEC"))
}

func heavyCommands() []heavyCommand {
	payload := strings.Repeat("v", payloadBytes)
	large := strings.Repeat("v", 15<<20)
	stream := slices.Concat(line("XGROUP CREATE s g 0 MKSTREAM"), numbered(750_000, "XADD s # f "+payload))
	return []heavyCommand{
		{"MSET of 100,000 new keys", nil, longCommand("MSET", 100_000, "k# v")},
		{"DEL of those", nil, longCommand("DEL", 100_000, "k#")},
		{"DEL of 500,000 absent keys", nil, longCommand("DEL", 500_000, "k#")},
		{"DEL of 250,000 absent keys", nil, longCommand("DEL", 250_000, "k#")},
		{
			"Two MGETs of a million keys in a transaction", nil,
			transaction(longCommand("MGET", 1_000_000, "#"), longCommand("MGET", 1_000_000, "#")),
		},
		{"A transaction of 100,000 SETs of new keys", nil, transaction(numbered(100_000, "SET t# v"))},
		{"A transaction of 100,000 RPUSHes to new keys", nil, transaction(numbered(100_000, "RPUSH u# v"))},
		{"A transaction of 100,000 RPUSHes to one", nil, transaction(numbered(100_000, "RPUSH l "+payload))},
		{"A pattern of 16 KiB on a key of 64 KiB, in a transaction", line("SET " + strings.Repeat("a", 64<<10) + " v"),
			transaction(line("SCAN 0 COUNT 1000000 MATCH *[" + strings.Repeat("b", 16<<10) + "]"))},
		{"RPUSH of a million elements", nil, longCommand("RPUSH m", 1_000_000, "#")},
		{"LINSERT past 250,000", nil, line("LINSERT m BEFORE 249999 x")},
		{"LPOP of 250,000", nil, line("LPOP m 250000")},
		{
			"A transaction that moves 15 MiB again and again", line("RPUSH large " + large),
			transaction(numbered(100, "LMOVE large large LEFT RIGHT")),
		},
		{"XREADGROUP of 250,000", stream, line("XREADGROUP GROUP g w COUNT 250000 STREAMS s >")},
		{"XACK of 250,000", nil, longCommand("XACK s g", 250_000, "#")},
		{
			"XGROUP DELCONSUMER with 250,000", line("XREADGROUP GROUP g w COUNT 250000 STREAMS s >"),
			line("XGROUP DELCONSUMER s g w"),
		},
		{"XDEL of 5,000 entries far apart", nil, longCommand("XDEL s", 5000, "#00")},
		{
			"A transaction of 250 flushes", line("SELECT 1"),
			transaction(slices.Repeat(slices.Concat(line("SET k v"), line("FLUSHDB")), 250)),
		},
	}
}

func limitsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "limits", Short: "Measure what commands at and past the limits cost other clients (Linux)",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var results resultTable
			results.record("Measurement", "Result")
			err := results.measure(cmd.Context(), 0, (*experiment).heavyCommands)
			results.print()
			return err
		},
	}
}

// heavyCommands measures how long each heavy command holds up other writers.
func (e *experiment) heavyCommands() error {
	for _, c := range heavyCommands() {
		if _, err := e.pipeline(c.prepare); err != nil {
			return err
		}
		var last client.Value
		var others latenciesMillis
		peak, err := e.peakMB(func() (err error) {
			others, _, err = e.withPacedWriters(func() (err error) {
				last, err = e.pipeline(c.heavy)
				rig.Sleep(e.ctx, time.Second) // The followers apply it too.
				return err
			})
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		outcome := "done"
		if last.Kind == client.Error {
			outcome = "refused"
		}
		e.record(c.name, "%s; others wait %.0f ms; %.0f MB", outcome, others.percentile(1), peak)
	}
	return nil
}
