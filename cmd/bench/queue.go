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

	"quorill/cmd/bench/table"
	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/rig"
)

// The lateness of timers is measured on timerSamples jobs, each with a delay and an ack timeout of timerWait.
const (
	timerSamples = 200
	timerWait    = 200 * time.Millisecond
)

func queueCommand() *cobra.Command {
	var rounds int
	var withTimers bool
	cmd := &cobra.Command{
		Use: "queue", Short: "Measure timers, and what a policy costs", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var results resultTable
			results.record("Measurement", "Result")
			policyCost := func(e *experiment) error { return e.policyCost(max(1, rounds)) }
			err := results.measure(cmd.Context(), pendingEntries, policyCost, (*experiment).lateTimers)
			if err == nil && withTimers {
				err = results.measure(cmd.Context(), pendingEntries, (*experiment).allDueAtOnce)
			}
			if err == nil && withTimers {
				err = results.measure(cmd.Context(), pendingEntries, (*experiment).allExpireAtOnce)
			}
			results.print()
			return err
		},
	}
	cmd.Flags().IntVar(&rounds, "rounds", 5, "how many times each cycle runs")
	cmd.Flags().BoolVar(&withTimers, "million", true, "also make a million timers due at once, which takes minutes")
	return cmd
}

// policyCost compares the rate of add, read and ack with and without a queue policy.
func (e *experiment) policyCost(rounds int) error {
	const policy = "Q.POLICY q bench ACK-TIMEOUT 2000 BACKOFF 100 10000 MAX-DELIVERIES 5 DEAD-LETTER dead " +
		"CONSUMER-TTL 60000"
	// Each setup is compared with an earlier one. All entries have a tag, so that they are alike.
	const keys, priorities = 1000, 10
	setups := []struct {
		name       string
		commands   []string
		tags, base int
	}{
		{"no policy", nil, keys, 0},
		{"a policy, against none", []string{policy}, keys, 0},
		{"a policy and ACKED ON, against none", []string{policy, "Q.RETAIN q ACKED ON MAX-LEN 1000000"}, keys, 0},
		{"ORDER-BY over 1,000 keys, against a plain policy", []string{policy + " ORDER-BY " + load.TagField}, keys, 1},
		{"PRIORITY-BY, against a plain policy", []string{policy + " PRIORITY-BY " + load.TagField}, priorities, 1},
	}
	rates := make([][]float64, len(setups))
	for run := range rounds * len(setups) {
		// The order rotates with each round, so that no setup always runs first.
		i := (run + run/len(setups)) % len(setups)
		setup := append([]string{"DEL q", "XGROUP CREATE q bench 0 MKSTREAM"}, setups[i].commands...)
		if err := askAll(e.conn, setup...); err != nil {
			return err
		}
		syscall.Sync()
		plan := load.Plan{
			Workload: load.Cycle, Connections: 50, Batch: 10, PayloadBytes: payloadBytes, Duration: 2 * time.Second,
		}
		result, err := load.Target{Addr: e.Leader.Addr, Key: "q", Tags: setups[i].tags}.RunOnKey(e.ctx, plan)
		rates[i] = append(rates[i], result.PerSecond)
		if err != nil {
			return err
		}
	}
	for i, setup := range setups {
		median := table.Median(rates[i])
		e.record("Add-read-ack with "+setup.name, "%.0f a second (%.0f-%.0f): %.2fx",
			median, slices.Min(rates[i]), slices.Max(rates[i]), median/table.Median(rates[setup.base]))
	}
	return askAll(e.conn, "DEL q")
}

// lateTimers measures how late timers fire, as a blocked reader on a follower sees it. Each job is first delayed, and
// then left to time out once.
func (e *experiment) lateTimers() error {
	reader, err := client.Dial(e.ctx, e.Follower.Addr, timeout)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	wait := timerWait.Milliseconds()
	policy := fmt.Sprint("Q.POLICY t g ACK-TIMEOUT ", wait)
	if err := askAll(e.conn, "XGROUP CREATE t g 0 MKSTREAM", policy); err != nil {
		return err
	}
	var adding sync.WaitGroup
	var writeErr error
	adding.Go(func() {
		for i := 0; i < timerSamples && writeErr == nil && rig.Sleep(e.ctx, 37*time.Millisecond); i++ {
			_, writeErr = ask(e.conn, fmt.Sprint("Q.ADD t DELAY ", wait, " sent ", time.Now().UnixMicro()))
		}
	})
	var delays, timeouts []float64
	delivered := map[string]time.Time{}
	for len(timeouts) < timerSamples && err == nil {
		var reply client.Value
		reply, err = ask(reader, "XREADGROUP GROUP g w COUNT 1 BLOCK 0 STREAMS t >")
		if err != nil {
			break
		}
		entry := reply.Items[0].Items[1].Items[0]
		if id := entry.Items[0].Text; delivered[id].IsZero() {
			sent, _ := strconv.ParseInt(entry.Items[1].Field("sent").Text, 10, 64)
			delays = append(delays, millisSince(time.UnixMicro(sent).Add(timerWait)))
			delivered[id] = time.Now()
		} else {
			timeouts = append(timeouts, millisSince(delivered[id].Add(timerWait)))
			_, err = ask(reader, "XACK t g "+id)
		}
	}
	adding.Wait()
	if err == nil {
		e.record("A delayed entry arrives late by", "%.0f ms, and %.0f ms at worst", table.Median(delays), slices.Max(delays))
		e.record("A redelivery arrives late by", "%.0f ms, and %.0f ms at worst",
			table.Median(timeouts), slices.Max(timeouts))
	}
	return errors.Join(err, writeErr)
}

// allDueAtOnce has many delayed entries fall due at the same moment, and then all become dead letters at once.
func (e *experiment) allDueAtOnce() error {
	const depth, fillingTime = 1000, 40 * time.Second
	due := time.Now().Add(fillingTime)
	add := strings.Fields(fmt.Sprint("Q.ADD big AT ", due.UnixMilli(), " v ", strings.Repeat("v", payloadBytes)))
	for range e.entries / depth {
		if err := e.conn.Send(slices.Repeat([][]string{add}, depth)...); err != nil {
			return err
		}
		for range depth {
			if reply, err := e.conn.Receive(); err != nil || reply.Kind != client.Bulk {
				return fmt.Errorf("Q.ADD got %s: %w", reply, err)
			}
		}
	}
	e.record("Q.ADD through one pipeline", "%.0f a second", float64(e.entries)/(fillingTime-time.Until(due)).Seconds())
	if time.Until(due) < 0 || !rig.Sleep(e.ctx, time.Until(due)-100*time.Millisecond) {
		return errors.New("the entries were due before all had been added")
	}
	err := e.recordBurst("A million delayed entries due at once", "PING", e.hasAllEntries("big"))
	if err == nil {
		err = askAll(e.conn, "XGROUP CREATE big g 0")
	}
	if err == nil {
		err = e.deliverPending()
	}
	const policy = "Q.POLICY big g ACK-TIMEOUT 1 MAX-DELIVERIES 1 DEAD-LETTER dead"
	return errors.Join(err, e.recordBurst("A million dead letters due at once", policy, e.hasAllEntries("dead")))
}

// allExpireAtOnce has e.entries keys expire at the same moment.
func (e *experiment) allExpireAtOnce() error {
	const fillingTime = 75 * time.Second
	due := time.Now().Add(fillingTime)
	if _, err := e.pipeline(numbered(int(e.entries), fmt.Sprint("SET k# v PXAT ", due.UnixMilli()))); err != nil {
		return err
	}
	if time.Until(due) < 0 || !rig.Sleep(e.ctx, time.Until(due)-100*time.Millisecond) {
		return errors.New("the keys were due before all had been added")
	}
	// Unlike DBSIZE, INFO does not itself remove expired keys.
	return e.recordBurst("A million keys that expire at once", "PING", func() bool {
		info, _ := ask(e.conn, "INFO keyspace")
		return strings.Contains(info.InfoField("db0"), "expires=0")
	})
}

func (e *experiment) hasAllEntries(key string) func() bool {
	return func() bool {
		n, _ := ask(e.conn, "XLEN "+key)
		return n.Int == e.entries
	}
}

// recordBurst sends the command start, and measures how other writers fare until the burst of timers is done.
func (e *experiment) recordBurst(name, start string, isDone func() bool) error {
	const longest = 5 * time.Minute
	began := time.Now()
	var others latenciesMillis
	var perSecond float64
	peak, err := e.peakMB(func() (err error) {
		others, perSecond, err = e.withPacedWriters(func() error {
			_, err := ask(e.conn, start)
			for err == nil && !isDone() {
				if !rig.Sleep(e.ctx, 100*time.Millisecond) || time.Since(began) > longest {
					return errors.New(name + ": not all came")
				}
			}
			return err
		})
		return err
	})
	if err == nil {
		e.record(name, "%.0f s and %.0f MB; writers keep %.0f of %d a second, "+
			"with a p99 of %.0f ms and %.0f ms at worst",
			time.Since(began).Seconds(), peak, perSecond, pacedWriters*time.Second/pacedInterval,
			others.percentile(0.99), others.percentile(1))
	}
	return err
}
