package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

const memoryTargetMB = 512

func memoryCommand() *cobra.Command {
	var entries int64
	var entryBytes int
	cmd := &cobra.Command{
		Use: "memory", Short: "Measure a node's memory with hundreds of millions of entries (Linux)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if entries < 2*pendingEntries || entryBytes < 1 {
				return fmt.Errorf("--entries must be at least %d, and --payload-bytes above zero", 2*pendingEntries)
			}
			if err := checkRoom(entries, entryBytes); err != nil {
				return err
			}
			var results resultTable
			results.record("Entries", "%d of %d bytes", entries, entryBytes)
			err := results.measure(cmd.Context(), entries, func(e *experiment) error { return e.holdEntries(entryBytes) })
			results.print()
			return err
		},
	}
	cmd.Flags().Int64Var(&entries, "entries", 200_000_000, "the stream's length")
	cmd.Flags().IntVar(&entryBytes, "payload-bytes", payloadBytes, "the size of an entry, in `bytes`")
	return cmd
}

// checkRoom fails at once if three copies of the stream would not fit on the disk.
func checkRoom(entries int64, entryBytes int) error {
	const overheadBytes, spareMB = 15, 3000
	var disk syscall.Statfs_t
	if err := syscall.Statfs(os.TempDir(), &disk); err != nil {
		return err
	}
	freeMB := float64(disk.Bavail) * float64(disk.Bsize) / megabyte
	neededMB := 3*float64(entries)*float64(entryBytes+overheadBytes)/megabyte + spareMB
	if freeMB < neededMB {
		return fmt.Errorf("this needs %.0f MB, and %s has %.0f MB: set TMPDIR, or lower --payload-bytes",
			neededMB, os.TempDir(), freeMB)
	}
	return nil
}

// holdEntries measures the memory that filling, reading and restarting take. The filling goes in tenths, which shows
// whether memory grows with the stream.
func (e *experiment) holdEntries(entryBytes int) error {
	const parts, batch = 10, 100
	plan := load.Plan{Connections: 16, Batch: batch, PayloadBytes: entryBytes, Messages: e.entries / parts}
	e.entries = 0
	var highest float64
	for range parts {
		var added load.Result
		peak, err := e.peakMB(func() (err error) {
			added, err = e.append(e.ctx, "big", plan)
			return errors.Join(err, e.ctx.Err())
		})
		if err != nil {
			return err
		}
		e.entries += added.Messages
		highest = max(highest, peak)
		e.record(fmt.Sprint("Filling to ", e.entries), "%.0f MB, %.0f appends a second", peak, added.PerSecond)
	}
	state, log := e.settledDisk()
	e.record("Disk", "%.0f MB, and %.0f MB of log", state, log)
	peak, err := e.peakMB(func() error {
		if err := askAll(e.conn, "XGROUP CREATE big g 0"); err != nil {
			return err
		}
		for _, step := range []func() error{e.deliverPending, e.shortCommands, e.restart} {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
	highest = max(highest, peak)
	e.record(fmt.Sprintf("Peak memory of a node (the target is %d MB)", memoryTargetMB), "%.0f MB, %.2fx the target",
		highest, highest/memoryTargetMB)
	return err
}
