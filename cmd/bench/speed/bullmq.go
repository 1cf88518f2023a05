package speed

import (
	"bytes"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"

	"quorill/cmd/bench/system"
	"quorill/cmd/quorill/load"
)

//go:embed bullmq/bench.mjs
var bullMQScript string

// runBullMQ runs the script in a mode, with the plan's connections as its concurrency.
func runBullMQ(ctx context.Context, o system.Options, on system.Running, mode string, p load.Plan) (load.Result, error) {
	result := load.Result{Plan: p}
	server, isAddressable := on.(system.Addressable)
	if !isAddressable {
		return result, errors.New("BullMQ has no back end for it")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*p.Duration+system.Timeout)
	defer cancel()
	node := exec.CommandContext(ctx, o.Program("node"), "--input-type=module", "--eval", bullMQScript, mode,
		server.URL(), fmt.Sprint(p.Connections), fmt.Sprint(p.Duration.Seconds()), fmt.Sprint(p.PayloadBytes))
	node.Dir = filepath.Join(o.Tools, "bullmq")
	var complaints bytes.Buffer
	node.Stderr = &complaints
	out, err := node.Output()
	if err != nil {
		return result, fmt.Errorf("node: %w\n%s", err, &complaints)
	}
	err = json.Unmarshal(out, &result)
	return result, err
}
