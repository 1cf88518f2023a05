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
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/rig"
)

const pendingEntries, samples = 1_000_000, 300

// A sizing is one cluster with one stream, "big", and the figures taken so far.
type sizing struct {
	*trio
	*figures
	ctx     context.Context
	conn    *client.Conn
	entries int64
}

// figures is a table with a column for each cluster.
type figures struct {
	rows [][]string
}

func (f *figures) note(name, format string, args ...any) {
	value := fmt.Sprintf(format, args...)
	say("  %s: %s", name, value)
	if at := slices.IndexFunc(f.rows, func(row []string) bool { return row[0] == name }); at >= 0 {
		f.rows[at] = append(f.rows[at], value)
	} else {
		f.rows = append(f.rows, []string{name, value})
	}
}

func (f *figures) take(ctx context.Context, entries int64, steps ...func(*sizing) error) error {
	return withTrio(ctx, func(t *trio) error {
		s := &sizing{trio: t, figures: f, ctx: ctx, entries: entries}
		for _, step := range steps {
			var err error
			if s.conn, err = client.Dial(ctx, t.leader.Addr, patience); err != nil {
				return err
			} else if err := errors.Join(step(s), s.conn.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

func sizeCommand() *cobra.Command {
	var sizes []int64
	var others bool
	cmd := &cobra.Command{
		Use: "size", Short: "Measure memory, delays, restarts and disk with one very long stream (Linux)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var big, rest figures
			for _, entries := range slices.DeleteFunc(sizes, func(n int64) bool { return n == 0 }) {
				if entries < 2*pendingEntries {
					return fmt.Errorf("--entries must be at least %d", 2*pendingEntries)
				}
				big.note("Entries", "%d", entries)
				if err := big.take(cmd.Context(), entries, (*sizing).fill, (*sizing).shortCommands, (*sizing).slowReader,
					(*sizing).restart, (*sizing).replaceFollower, (*sizing).bigCommands); err != nil {
					return err
				}
			}
			for _, step := range []func(*sizing) error{(*sizing).blockedClients, (*sizing).manyStreams, (*sizing).largeEntries} {
				if others {
					if err := rest.take(cmd.Context(), 0, step); err != nil {
						return err
					}
				}
			}
			printTable(big.rows)
			printTable(rest.rows)
			return nil
		},
	}
	cmd.Flags().Int64SliceVar(&sizes, "entries", []int64{2_000_000, 20_000_000}, "the stream's lengths, or 0 for none")
	cmd.Flags().BoolVar(&others, "others", true, "also measure blocked clients, many streams and large entries")
	return cmd
}

func (s *sizing) append(ctx context.Context, key string, p load.Plan) (load.Result, error) {
	p.Workload, p.Duration, p.PayloadBytes = load.Append, time.Hour, cmp.Or(p.PayloadBytes, payloadBytes)
	return load.Target{Addr: s.leader.Addr, Key: key}.RunOnKey(ctx, p)
}

func (s *sizing) fill() error {
	var last load.Result
	peak, err := s.peakMB(s.ctx, func() (err error) {
		for _, n := range []int64{s.entries - pendingEntries, pendingEntries} {
			if last, err = s.append(s.ctx, "big", load.Plan{Connections: 50, Batch: 32, Messages: n}); err != nil {
				return err
			}
		}
		_, err = ask(s.conn, "XGROUP CREATE big g 0")
		for i := 0; i < pendingEntries/10_000 && err == nil; i++ {
			_, err = ask(s.conn, "XREADGROUP GROUP g w COUNT 10000 STREAMS big >")
		}
		return err
	})
	s.note("Appends a second, over the last million", "%.0f", last.PerSecond)
	s.note("Peak memory: filling, snapshots, a million pending", "%.0f MB", peak)
	s.noteDisk("Disk, full", s.entries)
	return err
}

// settledDisk returns the most that any node uses, once that has been steady for a while.
func (s *sizing) settledDisk() (state, log float64) {
	for steadySince := time.Now(); time.Since(steadySince) < 6*time.Second && rig.Sleep(s.ctx, time.Second); {
		before := state
		state, log = 0, 0
		for _, n := range s.Nodes {
			ownState, ownLog := diskMB(n)
			state, log = max(state, ownState), max(log, ownLog)
		}
		if state > before+5 || state < before-5 {
			steadySince = time.Now()
		}
	}
	return state, log
}

func (s *sizing) noteDisk(name string, entries int64) {
	state, log := s.settledDisk()
	if entries == 0 {
		s.note(name, "%.0f MB, and %.0f MB of log", state, log)
	} else {
		s.note(name, "%.2fx the payload, and %.0f MB of log", state*megabyte/float64(entries*payloadBytes), log)
	}
}

func (s *sizing) edgeMillis(command string) (ms int64, err error) {
	reply, err := ask(s.conn, command+" COUNT 1")
	if err == nil {
		_, err = fmt.Sscanf(reply.Items[0].Items[0].Text, "%d-", &ms)
	}
	return ms, err
}

func (s *sizing) shortCommands() error {
	first, err := s.edgeMillis("XRANGE big - +")
	last, badEnd := s.edgeMillis("XREVRANGE big + -")
	if err = errors.Join(err, badEnd); err != nil {
		return err
	}
	logBefore := s.leader.Raft(s.ctx).LastIndex
	err = s.noteMedian("XRANGE COUNT 10, anywhere", 10*samples, func(int) string { return fmt.Sprint("XRANGE big ", first+rand.Int64N(last-first), " + COUNT 10") })
	s.note("Log entries written by those reads", "%d", s.leader.Raft(s.ctx).LastIndex-logBefore)
	var ids []string
	for from := "-"; len(ids) < 2*samples && err == nil; from = "(" + ids[len(ids)-1] {
		var pending client.Value
		if pending, err = ask(s.conn, fmt.Sprint("XPENDING big g ", from, " + ", pendingEntries/(2*samples))); err != nil {
			return err
		}
		ids = append(ids, pending.Items[len(pending.Items)-1].Items[0].Text)
	}
	rand.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return errors.Join(err, s.noteMedian("XACK", samples, func(i int) string { return "XACK big g " + ids[i] }),
		s.noteMedian("XAUTOCLAIM COUNT 10", samples, func(i int) string { return "XAUTOCLAIM big g other 0 " + ids[samples+i] + " COUNT 10" }))
}

func (s *sizing) noteMedian(name string, times int, command func(i int) string) error {
	var took []float64
	for i := range times {
		start := time.Now()
		if _, err := ask(s.conn, command(i)); err != nil {
			return err
		}
		took = append(took, millisSince(start))
	}
	s.note(name, "%.2f ms", median(took))
	return nil
}

// slowReader takes 10 MB a second for five seconds, and then the rest at full speed.
func (s *sizing) slowReader() error {
	var read int64
	peak, err := s.peakMB(s.ctx, func() error {
		if err := s.conn.Send([]string{"XRANGE", "big", "-", "+"}, []string{"QUIT"}); err != nil {
			return err
		}
		_ = s.conn.SetReadDeadline(time.Now().Add(10 * patience))
		for i := 0; i < 50 && rig.Sleep(s.ctx, 100*time.Millisecond); i++ {
			n, _ := io.CopyN(io.Discard, s.conn, megabyte)
			read += n
		}
		n, err := io.Copy(io.Discard, s.conn)
		read += n
		return err
	})
	if s.note("Peak memory: XRANGE - + to a slow reader", "%.0f MB", peak); err == nil && read < s.entries*payloadBytes {
		err = fmt.Errorf("XRANGE gave only %d bytes", read)
	}
	return err
}

// restart kills all nodes in the middle of full load, when there is most to replay.
func (s *sizing) restart() error {
	var seconds []float64
	for round := range 3 {
		var running sync.WaitGroup
		running.Go(func() { _, _ = s.append(s.ctx, "other", load.Plan{Connections: 50, Batch: 32}) }) // it ends with an error
		rig.Sleep(s.ctx, 2*time.Second+time.Duration(round)*700*time.Millisecond)
		rig.Stop(syscall.SIGKILL, s.Nodes...)
		running.Wait()
		start := time.Now()
		if err := s.start(s.ctx); err != nil {
			return err
		}
		if length, err := s.follower.Ask(s.ctx, patience, "XLEN", "big"); length.Int != s.entries {
			return fmt.Errorf("after a restart XLEN gave %s: %w", length, err)
		}
		seconds = append(seconds, time.Since(start).Seconds())
	}
	s.note("Serving after SIGKILL of all under load, worst of 3", "%.1f s", slices.Max(seconds))
	return nil
}

func (s *sizing) replaceFollower() error {
	term, start := s.leader.Raft(s.ctx).Term, time.Now()
	rig.Stop(syscall.SIGKILL, s.follower)
	loading, stop := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	var written load.Result
	var refused error
	running.Go(func() { written, refused = s.append(loading, "other", load.Plan{Connections: 50, Batch: 4}) })
	peak, err := s.peakMB(s.ctx, func() error {
		if err := errors.Join(os.RemoveAll(s.follower.Dir), s.follower.Start()); err != nil {
			return err
		} else if !rig.Await(s.ctx, 5*patience, func() bool { return s.Whole(s.ctx) }) {
			return errors.New("the empty follower did not catch up")
		}
		return nil
	})
	stop()
	running.Wait()
	s.note("An empty follower votes again", "%.1f s, beside %.0f appends a second", time.Since(start).Seconds(), written.PerSecond)
	s.note("Snapshots and elections for that", "%d and %d", strings.Count(s.follower.Output(), "caught up by a snapshot"), s.leader.Raft(s.ctx).Term-term)
	s.note("Peak memory: catching up", "%.0f MB", peak)
	_, left := ask(s.conn, "DEL other")
	return errors.Join(err, refused, left)
}

func (s *sizing) bigCommands() error {
	settle, pause := func() { s.settledDisk() }, func() { rig.Sleep(s.ctx, time.Second) }
	settle()
	return errors.Join(s.noteDelay("PING", settle), s.noteDelay("XINFO STREAM big FULL", pause), s.noteDelay("XINFO GROUPS big", pause),
		s.noteDelay("XGROUP SETID big g 0", pause), s.noteDelay("XGROUP DESTROY big g", settle),
		s.noteDelay(fmt.Sprint("XTRIM big MAXLEN ", s.entries/10), func() { s.noteDisk("Disk, trimmed to a tenth", s.entries/10) }),
		s.noteDelay("DEL big", func() { s.noteDisk("Disk, deleted", 0) }))
}

// noteDelay gives another client's slowest write, from just before a command until
// aftermath returns. Its writes are too few to free any disk.
func (s *sizing) noteDelay(line string, aftermath func()) error {
	name, _, _ := strings.Cut(line, " big")
	other, err := client.Dial(s.ctx, s.leader.Addr, patience)
	if err != nil {
		return err
	}
	var slowest float64
	var refused error
	err = beside(s.ctx, 5*time.Millisecond, func() {
		start := time.Now()
		_, err := ask(other, "INCR counter")
		slowest, refused = max(slowest, millisSince(start)), cmp.Or(refused, err)
	}, func() error {
		rig.Sleep(s.ctx, 20*time.Millisecond)
		_, err := ask(s.conn, line)
		aftermath()
		return err
	})
	s.note("Others' slowest write: "+name, "%.0f ms", slowest)
	return errors.Join(err, refused, other.Close())
}

func (s *sizing) blockedClients() error {
	const clients, watched = 1000, 10 * time.Second
	if _, err := ask(s.conn, "XGROUP CREATE quiet g $ MKSTREAM"); err != nil {
		return err
	}
	for i := range clients {
		c, err := client.Dial(s.ctx, s.Nodes[i%3].Addr, patience)
		if err != nil {
			return err
		}
		defer func() { _ = c.Close() }()
		line := []string{fmt.Sprint("XREADGROUP GROUP g w", i, " BLOCK 0 STREAMS quiet >"), "XREAD BLOCK 0 STREAMS quiet $"}[i%2]
		if err := c.Send(strings.Fields(line)); err != nil {
			return err
		}
	}
	rig.Sleep(s.ctx, 2*time.Second)
	leader, follower := cpuTime(s.leader), cpuTime(s.follower)
	rig.Sleep(s.ctx, watched)
	s.note("CPU with 1,000 clients in BLOCK 0", "%.1f%% of a core on the leader, %.1f%% on a follower",
		100*(cpuTime(s.leader)-leader).Seconds()/watched.Seconds(), 100*(cpuTime(s.follower)-follower).Seconds()/watched.Seconds())
	blocked := 0
	for _, n := range s.Nodes {
		info, _ := n.Ask(s.ctx, patience, "INFO", "clients")
		count, _ := strconv.Atoi(info.InfoField("blocked_clients"))
		blocked += count
	}
	if blocked != clients {
		return fmt.Errorf("only %d clients were blocked", blocked)
	}
	return nil
}

func (s *sizing) manyStreams() error {
	const streams, each, depth = 100_000, 10, 1000
	start, noise, payload := time.Now(), rand.NewChaCha8([32]byte{}), make([]byte, payloadBytes)
	peak, err := s.peakMB(s.ctx, func() error {
		for sent := 0; sent < streams*each; {
			var pipeline [][]string
			for ; len(pipeline) < depth; sent++ {
				_, _ = noise.Read(payload) // it never fails
				pipeline = append(pipeline, []string{"XADD", fmt.Sprint("s", sent%streams), "*", "v", string(payload)})
			}
			if err := s.conn.Send(pipeline...); err != nil {
				return err
			}
			for range pipeline {
				if reply, err := s.conn.Receive(); err != nil || reply.Kind != client.Bulk {
					return fmt.Errorf("an append got %s: %w", reply, err)
				}
			}
		}
		return nil
	})
	s.note("100,000 streams of 10 entries", "%.0f MB at the peak, %.0f appends a second", peak, streams*each/time.Since(start).Seconds())
	return err
}

func (s *sizing) largeEntries() error {
	var written load.Result
	peak, err := s.peakMB(s.ctx, func() (err error) {
		if written, err = s.append(s.ctx, "large", load.Plan{Connections: 50, Batch: 1, PayloadBytes: 1 << 20, Messages: 1000}); err != nil {
			return err
		} else if _, err = ask(s.conn, "XGROUP CREATE large g 0"); err != nil {
			return err
		} else if err = s.conn.Send(strings.Fields("XREADGROUP GROUP g w STREAMS large >"), []string{"QUIT"}); err != nil {
			return err
		}
		_ = s.conn.SetReadDeadline(time.Now().Add(patience))
		_, err = io.CopyN(io.Discard, s.conn, written.Messages<<20)
		return err
	})
	s.note("1,000 entries of 1 MiB, added and read", "%.0f MB at the peak, %.0f appends a second", peak, written.PerSecond)
	return err
}
