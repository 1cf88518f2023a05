package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"quorill/cmd/bench/system"
	"quorill/internal/rig"
)

const megabyte = 1e6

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
func (e *experiment) peakMB(do func() error) (peak float64, err error) {
	err = sampleDuring(e.ctx, 20*time.Millisecond, func() {
		peak = max(peak, float64(e.Processes().LargestAnonymousBytes())/megabyte)
	}, do)
	return peak, err
}

func cpuTime(n *rig.Node) time.Duration { return system.Processes{int(n.PID())}.CPUTime() }
