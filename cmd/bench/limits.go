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

// numbered returns what a format gives for 1 to n, split into words.
func numbered(n int, format string) (lines [][]string) {
	for i := 1; i <= n; i++ {
		lines = append(lines, strings.Fields(strings.ReplaceAll(format, "#", fmt.Sprint(i))))
	}
	return lines
}

// long returns one command: a start, and then what numbered gives.
func long(start string, n int, format string) [][]string {
	return [][]string{append(strings.Fields(start), slices.Concat(numbered(n, format)...)...)}
}

func line(text string) [][]string { return [][]string{strings.Fields(text)} }

func transaction(steps ...[][]string) [][]string {
	return slices.Concat(line("MULTI"), slices.Concat(steps...), line("EXEC"))
}

func heavyCommands() []heavyCommand {
	payload, large := strings.Repeat("v", payloadBytes), strings.Repeat("v", 15<<20)
	stream := slices.Concat(line("XGROUP CREATE s g 0 MKSTREAM"), numbered(750_000, "XADD s # f "+payload))
	return []heavyCommand{
		{"MSET of 100,000 new keys", nil, long("MSET", 100_000, "k# v")},
		{"DEL of those", nil, long("DEL", 100_000, "k#")},
		{"DEL of 500,000 absent keys", nil, long("DEL", 500_000, "k#")},
		{"DEL of 250,000 absent keys", nil, long("DEL", 250_000, "k#")},
		{"Two MGETs of a million keys in a transaction", nil, transaction(long("MGET", 1_000_000, "#"), long("MGET", 1_000_000, "#"))},
		{"A transaction of 100,000 SETs of new keys", nil, transaction(numbered(100_000, "SET t# v"))},
		{"A transaction of 100,000 RPUSHes to new keys", nil, transaction(numbered(100_000, "RPUSH u# v"))},
		{"A transaction of 100,000 RPUSHes to one", nil, transaction(numbered(100_000, "RPUSH l "+payload))},
		{"A pattern of 16 KiB on a key of 64 KiB, in a transaction", line("SET " + strings.Repeat("a", 64<<10) + " v"),
			transaction(line("SCAN 0 COUNT 1000000 MATCH *[" + strings.Repeat("b", 16<<10) + "]"))},
		{"RPUSH of a million elements", nil, long("RPUSH m", 1_000_000, "#")},
		{"LINSERT past 250,000", nil, line("LINSERT m BEFORE 249999 x")},
		{"LPOP of 250,000", nil, line("LPOP m 250000")},
		{"A transaction that moves 15 MiB again and again", line("RPUSH large " + large), transaction(numbered(100, "LMOVE large large LEFT RIGHT"))},
		{"XREADGROUP of 250,000", stream, line("XREADGROUP GROUP g w COUNT 250000 STREAMS s >")},
		{"XACK of 250,000", nil, long("XACK s g", 250_000, "#")},
		{"XGROUP DELCONSUMER with 250,000", line("XREADGROUP GROUP g w COUNT 250000 STREAMS s >"), line("XGROUP DELCONSUMER s g w")},
		{"XDEL of 5,000 entries far apart", nil, long("XDEL s", 5000, "#00")},
		{"A transaction of 250 flushes", line("SELECT 1"), transaction(slices.Repeat(slices.Concat(line("SET k v"), line("FLUSHDB")), 250))},
	}
}

func limitsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "limits", Short: "Measure what commands at and past the limits cost other clients (Linux)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var table figures
			err := table.take(cmd.Context(), 0, (*sizing).heavyCommands)
			printTable(table.rows)
			return err
		},
	}
}

func (s *sizing) heavyCommands() error {
	for _, c := range heavyCommands() {
		if _, err := s.pipeline(c.prepare); err != nil {
			return err
		}
		var last client.Value
		var others waits
		peak, err := s.peakMB(s.ctx, func() (err error) {
			others, _, err = s.besidePacedWriters(func() (err error) {
				last, err = s.pipeline(c.heavy)
				rig.Sleep(s.ctx, time.Second) // the followers apply it too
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
		s.note(c.name, "%s; others wait %.0f ms; %.0f MB", outcome, others.percentile(1), peak)
	}
	return nil
}

// pipeline returns the last reply.
func (s *sizing) pipeline(commands [][]string) (last client.Value, err error) {
	for part := range slices.Chunk(commands, 1000) {
		err = s.conn.Send(part...)
		for i := 0; i < len(part) && err == nil; i++ {
			last, err = s.conn.Receive()
		}
		if err != nil {
			break
		}
	}
	return last, err
}
