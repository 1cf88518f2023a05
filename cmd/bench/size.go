package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/table"
	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/rig"
)

func sizeCommand() *cobra.Command {
	var sizes []int64
	var others bool
	cmd := &cobra.Command{
		Use: "size", Short: "Measure memory, delays, restarts and disk with one very long stream (Linux)",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var big, rest resultTable
			for _, entries := range slices.DeleteFunc(sizes, func(n int64) bool { return n == 0 }) {
				if entries < 2*pendingEntries {
					return fmt.Errorf("--entries must be at least %d", 2*pendingEntries)
				}
				big.record("Entries", "%d", entries)
				err := big.measure(cmd.Context(), entries,
					(*experiment).fill, (*experiment).shortCommands, (*experiment).slowReader,
					(*experiment).restart, (*experiment).replaceFollower, (*experiment).bigCommands)
				if err != nil {
					return err
				}
			}
			if others {
				rest.record("Other loads", "Result")
				steps := []func(*experiment) error{
					(*experiment).blockedClients, (*experiment).manyStreams, (*experiment).largeEntries,
				}
				for _, step := range steps {
					if err := rest.measure(cmd.Context(), 0, step); err != nil {
						return err
					}
				}
			}
			big.print()
			rest.print()
			return nil
		},
	}
	cmd.Flags().Int64SliceVar(&sizes, "entries", []int64{2_000_000, 20_000_000}, "the stream's lengths, or 0 for none")
	cmd.Flags().BoolVar(&others, "others", true, "also measure blocked clients, many streams and large entries")
	return cmd
}

// samples is how many times a short command is timed.
const samples = 300

// fill builds the stream "big", with a group that has pending entries.
func (e *experiment) fill() error {
	var last load.Result
	peak, err := e.peakMB(func() (err error) {
		for _, n := range []int64{e.entries - pendingEntries, pendingEntries} {
			last, err = e.append(e.ctx, "big", load.Plan{Connections: 50, Batch: 32, Messages: n})
			if err != nil {
				return err
			}
		}
		if _, err := ask(e.conn, "XGROUP CREATE big g 0"); err != nil {
			return err
		}
		return e.deliverPending()
	})
	e.record("Appends a second, over the last million", "%.0f", last.PerSecond)
	e.record("Peak memory: filling, snapshots, a million pending", "%.0f MB", peak)
	e.recordDisk("Disk, full", e.entries)
	return err
}

// settledDisk returns the most that any node uses, once that has been steady for a while.
func (e *experiment) settledDisk() (state, log float64) {
	steadySince := time.Now()
	for time.Since(steadySince) < 6*time.Second && rig.Sleep(e.ctx, time.Second) {
		before := state
		state = 0
		log = 0
		for _, n := range e.Nodes {
			ownState, ownLog := diskMB(n)
			state = max(state, ownState)
			log = max(log, ownLog)
		}
		if state > before+5 || state < before-5 {
			steadySince = time.Now()
		}
	}
	return state, log
}

func (e *experiment) recordDisk(name string, entries int64) {
	state, log := e.settledDisk()
	if entries == 0 {
		e.record(name, "%.0f MB, and %.0f MB of log", state, log)
	} else {
		e.record(name, "%.2fx the payload, and %.0f MB of log", state*megabyte/float64(entries*payloadBytes), log)
	}
}

// firstIDMillis returns the time in the ID of the first entry that a range command gives.
func (e *experiment) firstIDMillis(command string) (ms int64, err error) {
	reply, err := ask(e.conn, command+" COUNT 1")
	if err == nil {
		_, err = fmt.Sscanf(reply.Items[0].Items[0].Text, "%d-", &ms)
	}
	return ms, err
}

// shortCommands times commands that touch a few entries, at random places in the long stream.
func (e *experiment) shortCommands() error {
	first, err := e.firstIDMillis("XRANGE big - +")
	last, badEnd := e.firstIDMillis("XREVRANGE big + -")
	err = errors.Join(err, badEnd)
	if err != nil {
		return err
	}
	logBefore := e.Leader.Raft(e.ctx).LastIndex
	err = e.recordMedian("XRANGE COUNT 10, anywhere", 10*samples, func(int) string {
		return fmt.Sprint("XRANGE big ", first+rand.Int64N(last-first), " + COUNT 10")
	})
	e.record("Log entries written by those reads", "%d", e.Leader.Raft(e.ctx).LastIndex-logBefore)
	var ids []string
	from := "-"
	for len(ids) < 2*samples && err == nil {
		var pending client.Value
		pending, err = ask(e.conn, fmt.Sprint("XPENDING big g ", from, " + ", pendingEntries/(2*samples)))
		if err != nil {
			return err
		}
		ids = append(ids, pending.Items[len(pending.Items)-1].Items[0].Text)
		from = "(" + ids[len(ids)-1]
	}
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	ackErr := e.recordMedian("XACK", samples, func(i int) string { return "XACK big g " + ids[i] })
	claimErr := e.recordMedian("XAUTOCLAIM COUNT 10", samples, func(i int) string {
		return "XAUTOCLAIM big g other 0 " + ids[samples+i] + " COUNT 10"
	})
	return errors.Join(err, ackErr, claimErr)
}

func (e *experiment) recordMedian(name string, times int, command func(i int) string) error {
	var took []float64
	for i := range times {
		start := time.Now()
		if _, err := ask(e.conn, command(i)); err != nil {
			return err
		}
		took = append(took, millisSince(start))
	}
	e.record(name, "%.2f ms", table.Median(took))
	return nil
}

// slowReader measures the memory that a reply with the whole stream takes. The client reads 10 MB a second for five
// seconds, and then the rest at full speed.
func (e *experiment) slowReader() error {
	var read int64
	peak, err := e.peakMB(func() error {
		if err := e.conn.Send([]string{"XRANGE", "big", "-", "+"}, []string{"QUIT"}); err != nil {
			return err
		}
		_ = e.conn.SetReadDeadline(time.Now().Add(10 * timeout))
		for i := 0; i < 50 && rig.Sleep(e.ctx, 100*time.Millisecond); i++ {
			n, _ := io.CopyN(io.Discard, e.conn, megabyte)
			read += n
		}
		n, err := io.Copy(io.Discard, e.conn)
		read += n
		return err
	})
	e.record("Peak memory: XRANGE - + to a slow reader", "%.0f MB", peak)
	if err == nil && read < e.entries*payloadBytes {
		err = fmt.Errorf("XRANGE gave only %d bytes", read)
	}
	return err
}

// restart kills all nodes in the middle of full load, when there is most to replay.
func (e *experiment) restart() error {
	var seconds []float64
	for round := range 3 {
		var running sync.WaitGroup
		running.Go(func() {
			_, _ = e.append(e.ctx, "other", load.Plan{Connections: 50, Batch: 32}) // The kill ends it.
		})
		rig.Sleep(e.ctx, 2*time.Second+time.Duration(round)*700*time.Millisecond)
		rig.Stop(syscall.SIGKILL, e.Nodes...)
		running.Wait()
		start := time.Now()
		if err := e.Start(e.ctx); err != nil {
			return err
		}
		if length, err := e.Follower.Ask(e.ctx, timeout, "XLEN", "big"); length.Int != e.entries {
			return fmt.Errorf("after a restart XLEN gave %s: %w", length, err)
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	e.record("Serving after SIGKILL of all under load, worst of 3", "%.1f s", slices.Max(seconds))
	return nil
}

// replaceFollower wipes a follower under load, and measures its way back to voting.
func (e *experiment) replaceFollower() error {
	term := e.Leader.Raft(e.ctx).Term
	start := time.Now()
	rig.Stop(syscall.SIGKILL, e.Follower)
	loading, stop := context.WithCancel(e.ctx)
	var running sync.WaitGroup
	var written load.Result
	var writeErr error
	running.Go(func() { written, writeErr = e.append(loading, "other", load.Plan{Connections: 50, Batch: 4}) })
	peak, err := e.peakMB(func() error {
		if err := errors.Join(os.RemoveAll(e.Follower.Dir), e.Follower.Start()); err != nil {
			return err
		}
		if !rig.Await(e.ctx, 5*timeout, func() bool { return e.AllVoting(e.ctx) }) {
			return errors.New("the empty follower did not catch up")
		}
		return nil
	})
	stop()
	running.Wait()
	e.record("An empty follower votes again", "%.1f s, beside %.0f appends a second",
		time.Since(start).Seconds(), written.PerSecond)
	e.record("Snapshots and elections for that", "%d and %d",
		strings.Count(e.Follower.Output(), "caught up by a snapshot"), e.Leader.Raft(e.ctx).Term-term)
	e.record("Peak memory: catching up", "%.0f MB", peak)
	_, deleteErr := ask(e.conn, "DEL other")
	return errors.Join(err, writeErr, deleteErr)
}

// bigCommands measures how long commands on the whole stream hold up another client. It ends by deleting the stream.
func (e *experiment) bigCommands() error {
	settle := func() { e.settledDisk() }
	pause := func() { rig.Sleep(e.ctx, time.Second) }
	settle()
	return errors.Join(
		e.recordDelay("PING", settle),
		e.recordDelay("XINFO STREAM big FULL", pause),
		e.recordDelay("XINFO GROUPS big", pause),
		e.recordDelay("XGROUP SETID big g 0", pause),
		e.recordDelay("XGROUP DESTROY big g", settle),
		e.recordDelay(fmt.Sprint("XTRIM big MAXLEN ", e.entries/10), func() {
			e.recordDisk("Disk, trimmed to a tenth", e.entries/10)
		}),
		e.recordDelay("DEL big", func() { e.recordDisk("Disk, deleted", 0) }),
	)
}

// recordDelay records another client's slowest write, from just before a command until followUp returns. That client
// writes too little to affect how soon the disk is freed.
func (e *experiment) recordDelay(line string, followUp func()) error {
	name, _, _ := strings.Cut(line, " big")
	other, err := client.Dial(e.ctx, e.Leader.Addr, timeout)
	if err != nil {
		return err
	}
	var slowest float64
	var writeErr error
	err = sampleDuring(e.ctx, 5*time.Millisecond, func() {
		start := time.Now()
		_, err := ask(other, "INCR counter")
		slowest = max(slowest, millisSince(start))
		writeErr = cmp.Or(writeErr, err)
	}, func() error {
		rig.Sleep(e.ctx, 20*time.Millisecond)
		_, err := ask(e.conn, line)
		followUp()
		return err
	})
	e.record("Others' slowest write: "+name, "%.0f ms", slowest)
	return errors.Join(err, writeErr, other.Close())
}
