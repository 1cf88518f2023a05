package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"quorill/cmd/quorill/load"
	"quorill/internal/client"
	"quorill/internal/rig"
)

// blockedClients measures the CPU that idle, blocked clients cost.
func (e *experiment) blockedClients() error {
	const clients, watched = 1000, 10 * time.Second
	if _, err := ask(e.conn, "XGROUP CREATE quiet g $ MKSTREAM"); err != nil {
		return err
	}
	for i := range clients {
		c, err := client.Dial(e.ctx, e.Nodes[i%3].Addr, timeout)
		if err != nil {
			return err
		}
		defer func() { _ = c.Close() }()
		line := "XREAD BLOCK 0 STREAMS quiet $"
		if i%2 == 0 {
			line = fmt.Sprint("XREADGROUP GROUP g w", i, " BLOCK 0 STREAMS quiet >")
		}
		if err := c.Send(strings.Fields(line)); err != nil {
			return err
		}
	}
	rig.Sleep(e.ctx, 2*time.Second)
	leader := cpuTime(e.Leader)
	follower := cpuTime(e.Follower)
	rig.Sleep(e.ctx, watched)
	e.record("CPU with 1,000 clients in BLOCK 0", "%.1f%% of a core on the leader, %.1f%% on a follower",
		100*(cpuTime(e.Leader)-leader).Seconds()/watched.Seconds(),
		100*(cpuTime(e.Follower)-follower).Seconds()/watched.Seconds())
	blocked := 0
	for _, n := range e.Nodes {
		info, _ := n.Ask(e.ctx, timeout, "INFO", "clients")
		count, _ := strconv.Atoi(info.InfoField("blocked_clients"))
		blocked += count
	}
	if blocked != clients {
		return fmt.Errorf("only %d clients were blocked", blocked)
	}
	return nil
}

// manyStreams measures the memory and the speed of appends that are spread over many short streams.
func (e *experiment) manyStreams() error {
	const streams, each, depth = 100_000, 10, 1000
	start := time.Now()
	noise := rand.NewChaCha8([32]byte{})
	payload := make([]byte, payloadBytes)
	peak, err := e.peakMB(func() error {
		for sent := 0; sent < streams*each; {
			var pipeline [][]string
			for ; len(pipeline) < depth; sent++ {
				_, _ = noise.Read(payload) // It never fails.
				pipeline = append(pipeline, []string{"XADD", fmt.Sprint("s", sent%streams), "*", "v", string(payload)})
			}
			if err := e.conn.Send(pipeline...); err != nil {
				return err
			}
			for range pipeline {
				if reply, err := e.conn.Receive(); err != nil || reply.Kind != client.Bulk {
					return fmt.Errorf("an append got %s: %w", reply, err)
				}
			}
		}
		return nil
	})
	e.record("100,000 streams of 10 entries", "%.0f MB at the peak, %.0f appends a second",
		peak, streams*each/time.Since(start).Seconds())
	return err
}

// largeEntries measures the memory that adding and reading large entries takes.
func (e *experiment) largeEntries() error {
	var written load.Result
	peak, err := e.peakMB(func() (err error) {
		written, err = e.append(e.ctx, "large",
			load.Plan{Connections: 50, Batch: 1, PayloadBytes: 1 << 20, Messages: 1000})
		if err != nil {
			return err
		}
		_, err = ask(e.conn, "XGROUP CREATE large g 0")
		if err != nil {
			return err
		}
		err = e.conn.Send(strings.Fields("XREADGROUP GROUP g w STREAMS large >"), []string{"QUIT"})
		if err != nil {
			return err
		}
		_ = e.conn.SetReadDeadline(time.Now().Add(timeout))
		_, err = io.CopyN(io.Discard, e.conn, written.Messages<<20)
		return err
	})
	e.record("1,000 entries of 1 MiB, added and read", "%.0f MB at the peak, %.0f appends a second",
		peak, written.PerSecond)
	return err
}
