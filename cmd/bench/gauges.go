package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"quorill/internal/rig"
)

const megabyte = 1e6

// anonymousMB reads a node's memory from /proc, and gives zero for one that is down.
func anonymousMB(n *rig.Node) float64 {
	status, _ := os.ReadFile(fmt.Sprint("/proc/", n.PID(), "/status"))
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	var kiB float64
	_, _ = fmt.Sscan(rest, &kiB)
	return kiB * 1024 / megabyte
}

// cpuTime reads from /proc how much CPU a node has used, in user and system mode.
func cpuTime(n *rig.Node) time.Duration {
	const userTimeField, tick = 13, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprint("/proc/", n.PID(), "/stat"))
	var user, system int64
	if fields := strings.Fields(string(stat)); len(fields) > userTimeField+1 {
		_, _ = fmt.Sscan(fields[userTimeField]+" "+fields[userTimeField+1], &user, &system)
	}
	return time.Duration(user+system) * tick
}

// diskMB returns the space that a node's state and its log take. A file counts once, however many links it has.
func diskMB(n *rig.Node) (state, log float64) {
	seen := map[uint64]bool{}
	_ = filepath.WalkDir(n.Dir, func(path string, _ fs.DirEntry, _ error) error {
		// Errors are ignored, as files come and go meanwhile.
		var file syscall.Stat_t
		if syscall.Stat(path, &file) == nil && !seen[file.Ino] {
			seen[file.Ino] = true
			if filepath.Base(path) == "raft.db" || filepath.Ext(path) == ".seg" {
				log += float64(file.Blocks) * 512 / megabyte
			} else {
				state += float64(file.Blocks) * 512 / megabyte
			}
		}
		return nil
	})
	return state, log
}

// sampleDuring calls sample again and again while do runs.
func sampleDuring(ctx context.Context, pause time.Duration, sample func(), do func() error) error {
	ctx, stop := context.WithCancel(ctx)
	var sampling sync.WaitGroup
	defer sampling.Wait()
	defer stop()
	sampling.Go(func() {
		sample()
		for rig.Sleep(ctx, pause) {
			sample()
		}
	})
	return do()
}

// peakMB returns the most memory that any node had while do ran.
func (t *threeNodes) peakMB(ctx context.Context, do func() error) (peak float64, err error) {
	err = sampleDuring(ctx, 20*time.Millisecond, func() {
		for _, n := range t.Nodes {
			peak = max(peak, anonymousMB(n))
		}
	}, do)
	return peak, err
}
