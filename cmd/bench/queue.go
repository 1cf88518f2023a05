package main

import (
	"errors"
	"fmt"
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

const timerSamples, timerWait = 200, 200 * time.Millisecond

func queueCommand() *cobra.Command {
	var rounds int
	cmd := &cobra.Command{
		Use: "queue", Short: "Measure timers, and what a policy costs", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var table figures
			err := table.take(cmd.Context(), pendingEntries, func(s *sizing) error { return s.policyCost(max(1, rounds)) }, (*sizing).lateTimers)
			if err == nil {
				err = table.take(cmd.Context(), pendingEntries, (*sizing).allDueAtOnce)
			}
			if err == nil {
				err = table.take(cmd.Context(), pendingEntries, (*sizing).allExpireAtOnce)
			}
			printTable(table.rows)
			return err
		},
	}
	cmd.Flags().IntVar(&rounds, "rounds", 5, "how many times each cycle runs")
	return cmd
}

func askAll(c *client.Conn, lines ...string) error {
	for _, line := range lines {
		if _, err := ask(c, line); err != nil {
			return err
		}
	}
	return nil
}

func (s *sizing) policyCost(rounds int) error {
	const policy = "Q.POLICY q bench ACK-TIMEOUT 2000 BACKOFF 100 10000 MAX-DELIVERIES 5 DEAD-LETTER dead CONSUMER-TTL 60000"
	setups := [][]string{nil, {policy}, {policy, "Q.RETAIN q ACKED ON MAX-LEN 1000000"}}
	rates := make([][]float64, len(setups))
	for turn := range rounds * len(setups) {
		i := (turn + turn/len(setups)) % len(setups) // none always has the same place
		if err := askAll(s.conn, append([]string{"DEL q", "XGROUP CREATE q bench 0 MKSTREAM"}, setups[i]...)...); err != nil {
			return err
		}
		syscall.Sync()
		plan := load.Plan{Workload: load.Cycle, Connections: 50, Batch: 10, PayloadBytes: payloadBytes, Duration: 4 * time.Second}
		result, err := load.Target{Addr: s.leader.Addr, Key: "q"}.RunOnKey(s.ctx, plan)
		if rates[i] = append(rates[i], result.PerSecond); err != nil {
			return err
		}
	}
	for i, name := range []string{"no policy", "a policy", "a policy and ACKED ON"} {
		s.note("Add-read-ack with "+name, "%.0f a second (%.0f-%.0f): %.2fx", median(rates[i]), slices.Min(rates[i]), slices.Max(rates[i]), median(rates[i])/median(rates[0]))
	}
	return askAll(s.conn, "DEL q")
}

// lateTimers has each job delayed, and then time out, before a blocked reader on a follower.
func (s *sizing) lateTimers() error {
	reader, err := client.Dial(s.ctx, s.follower.Addr, patience)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	wait := timerWait.Milliseconds()
	if err := askAll(s.conn, "XGROUP CREATE t g 0 MKSTREAM", fmt.Sprint("Q.POLICY t g ACK-TIMEOUT ", wait)); err != nil {
		return err
	}
	var adding sync.WaitGroup
	var refused error
	adding.Go(func() {
		for i := 0; i < timerSamples && refused == nil && rig.Sleep(s.ctx, 37*time.Millisecond); i++ {
			_, refused = ask(s.conn, fmt.Sprint("Q.ADD t DELAY ", wait, " sent ", time.Now().UnixMicro()))
		}
	})
	var delays, timeouts []float64
	for delivered := map[string]time.Time{}; len(timeouts) < timerSamples && err == nil; {
		var reply client.Value
		if reply, err = ask(reader, "XREADGROUP GROUP g w COUNT 1 BLOCK 0 STREAMS t >"); err != nil {
			break
		}
		entry := reply.Items[0].Items[1].Items[0]
		if id := entry.Items[0].Text; delivered[id].IsZero() {
			sent, _ := strconv.ParseInt(entry.Items[1].Field("sent").Text, 10, 64)
			delays, delivered[id] = append(delays, millisSince(time.UnixMicro(sent).Add(timerWait))), time.Now()
		} else {
			timeouts = append(timeouts, millisSince(delivered[id].Add(timerWait)))
			_, err = ask(reader, "XACK t g "+id)
		}
	}
	if adding.Wait(); err == nil {
		s.note("A delayed entry arrives late by", "%.0f ms, and %.0f ms at worst", median(delays), slices.Max(delays))
		s.note("A redelivery arrives late by", "%.0f ms, and %.0f ms at worst", median(timeouts), slices.Max(timeouts))
	}
	return errors.Join(err, refused)
}

func (s *sizing) allDueAtOnce() error {
	const depth, fillingTime = 1000, 40 * time.Second
	due := time.Now().Add(fillingTime)
	add := strings.Fields(fmt.Sprint("Q.ADD big AT ", due.UnixMilli(), " v ", strings.Repeat("v", payloadBytes)))
	for range s.entries / depth {
		if err := s.conn.Send(slices.Repeat([][]string{add}, depth)...); err != nil {
			return err
		}
		for range depth {
			if reply, err := s.conn.Receive(); err != nil || reply.Kind != client.Bulk {
				return fmt.Errorf("Q.ADD got %s: %w", reply, err)
			}
		}
	}
	s.note("Q.ADD through one pipeline", "%.0f a second", float64(s.entries)/(fillingTime-time.Until(due)).Seconds())
	if time.Until(due) < 0 || !rig.Sleep(s.ctx, time.Until(due)-100*time.Millisecond) {
		return errors.New("the entries were due before all had been added")
	}
	err := s.noteRush("A million delayed entries due at once", "PING", s.hasAllEntries("big"))
	if err == nil {
		err = askAll(s.conn, "XGROUP CREATE big g 0")
	}
	for i := 0; i < pendingEntries/10_000 && err == nil; i++ {
		_, err = ask(s.conn, "XREADGROUP GROUP g w COUNT 10000 STREAMS big >")
	}
	return errors.Join(err, s.noteRush("A million dead letters due at once", "Q.POLICY big g ACK-TIMEOUT 1 MAX-DELIVERIES 1 DEAD-LETTER dead", s.hasAllEntries("dead")))
}

// allExpireAtOnce has as many keys as entries.
func (s *sizing) allExpireAtOnce() error {
	const fillingTime = 75 * time.Second
	due := time.Now().Add(fillingTime)
	if _, err := s.pipeline(numbered(int(s.entries), fmt.Sprint("SET k# v PXAT ", due.UnixMilli()))); err != nil {
		return err
	}
	if time.Until(due) < 0 || !rig.Sleep(s.ctx, time.Until(due)-100*time.Millisecond) {
		return errors.New("the keys were due before all had been added")
	}
	// Unlike DBSIZE, INFO does not hurry the expiry along.
	return s.noteRush("A million keys that expire at once", "PING", func() bool {
		info, _ := ask(s.conn, "INFO keyspace")
		return strings.Contains(info.InfoField("db0"), "expires=0")
	})
}

func (s *sizing) hasAllEntries(key string) func() bool {
	return func() bool {
		n, _ := ask(s.conn, "XLEN "+key)
		return n.Int == s.entries
	}
}

// noteRush measures from one command until the work that it makes due is done.
func (s *sizing) noteRush(name, start string, isDone func() bool) error {
	const longest = 5 * time.Minute
	began := time.Now()
	var others waits
	var perSecond float64
	peak, err := s.peakMB(s.ctx, func() (err error) {
		others, perSecond, err = s.besidePacedWriters(func() error {
			_, err := ask(s.conn, start)
			for err == nil && !isDone() {
				if !rig.Sleep(s.ctx, 100*time.Millisecond) || time.Since(began) > longest {
					return errors.New(name + ": not all came")
				}
			}
			return err
		})
		return err
	})
	if err == nil {
		s.note(name, "%.0f s and %.0f MB; writers keep %.0f of %d a second, with a p99 of %.0f ms and %.0f ms at worst",
			time.Since(began).Seconds(), peak, perSecond, pacedWriters*time.Second/pacedInterval, others.percentile(0.99), others.percentile(1))
	}
	return err
}
