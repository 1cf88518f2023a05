package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"quorill/cmd/bench/table"
)

// operatorTasks is the name by which `types --only` chooses what this file times.
const operatorTasks = "operator's tasks"

// timeOperatorTasks times the console's queries and the commands that read all data, on a cluster for each size.
func (results *resultTable) timeOperatorTasks(ctx context.Context, sizes ...int64) error {
	for _, size := range sizes {
		results.record("Pending entries, delayed entries and keys", "%d of each, and %d streams", size, size/keysPerStream)
		err := results.measure(ctx, size,
			(*experiment).storeMixedData, (*experiment).consoleQueries, (*experiment).backUpAndRestore)
		if err != nil {
			return err
		}
	}
	return nil
}

const keysPerStream = 10

func (e *experiment) storeMixedData() error {
	size := dataSize(e.entries)
	streams := feature{store: size.commands("XGROUP CREATE s{n} g 0 MKSTREAM", "XADD s{n} * v {text}")}
	err := errors.Join(
		size.policies().create(e.ctx, e.Target(), e.entries),
		size.strings().create(e.ctx, e.Target(), e.entries),
		streams.create(e.ctx, e.Target(), max(1, e.entries/keysPerStream)))
	e.Processes().Settle(e.ctx)
	return err
}

func (e *experiment) consoleQueries() error {
	encode := func(name string) []string { return []string{base64.StdEncoding.EncodeToString([]byte(name))} }
	stream := url.Values{"db": {"0"}, "key": encode("q"), "group": encode("g")}.Encode()
	return errors.Join(
		e.recordQuery("Console: the nodes", "/api/nodes"),
		e.recordQuery("Console: all queues", "/api/queues"),
		e.recordQuery("Console: a search that finds nothing", "/api/queues?match=nothing"),
		e.recordQuery("Console: one stream", "/api/key?"+stream),
		e.recordQuery("Console: a page of entries", "/api/rows?"+stream),
		e.recordQuery("Console: a page of pending entries", "/api/rows?list=pending&"+stream),
		e.recordQuery("Console: a page of delayed entries", "/api/rows?list=delayed&"+stream),
		e.recordQuery("/metrics", "/metrics"))
}

// recordQuery records how long a follower takes to answer a request. The first time is given too, as later answers may
// come from a cache.
func (e *experiment) recordQuery(name, path string) error {
	const times = 5
	var took []float64
	for range times {
		start := time.Now()
		if err := fetch(e.ctx, e.Follower.URL(path)); err != nil {
			return err
		}
		took = append(took, millisSince(start))
	}
	e.record(name, "%.1f ms, then %.1f ms", took[0], table.Median(took[1:]))
	return nil
}

func fetch(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s gave %s: %s", address, response.Status, body)
	}
	return errors.Join(err, response.Body.Close())
}

func (e *experiment) backUpAndRestore() error {
	scratch, err := os.MkdirTemp("", "quorill-bench")
	if err != nil {
		return err
	}
	backup := filepath.Join(scratch, "backup")
	return errors.Join(
		e.recordSubcommand("verify", "--addr", e.Leader.Addr),
		e.recordSubcommand("backup", "--addr", e.Leader.Addr, "--out", backup),
		e.recordSubcommand("restore", "--from", backup, "--dir", filepath.Join(scratch, "restored")),
		os.RemoveAll(scratch))
}

func (e *experiment) recordSubcommand(args ...string) error {
	start := time.Now()
	if out, err := exec.CommandContext(e.ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("quorill %s: %w\n%s", args[0], err, out)
	}
	e.record("`quorill "+args[0]+"`", "%.0f ms", millisSince(start))
	return nil
}
