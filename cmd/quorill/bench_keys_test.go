package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"quorill/cmd/quorill/load"
)

func TestBenchSpreadsOverKeysAndPublishes(t *testing.T) {
	d := startDev(t)
	bench := func(args string) (result load.Result, keysLeft int64) {
		common := []string{"bench", "--addr", d.addr(1), "--json", "--duration", "200ms", "--connections", "2"}
		out, err := exec.CommandContext(t.Context(), program, append(common, strings.Fields(args)...)...).Output()
		must(t, err)
		must(t, json.Unmarshal(out, &result))
		keysLeft, err = d.client(0).DBSize(t.Context()).Result()
		must(t, err)
		return result, keysLeft
	}
	for args, firstStep := range map[string]string{
		"append --keys 1500 --batch 50": "add", "set --batch 50": "set", "get --keys 130": "get",
		"publish --subscribers 3 --payload-bytes 40000": "receipt",
	} {
		if result, keysLeft := bench(args); keysLeft != 0 || result.Timings[0].Step != firstStep {
			t.Errorf("%s left %d keys, and gave %+v", args, keysLeft, result)
		}
	}
	// Each SET is of a new key, and the one more is the stream.
	if result, keysLeft := bench("set --batch 7 --keep"); keysLeft != result.Messages+1 {
		t.Errorf("%d commands left %d keys", result.Messages, keysLeft)
	}
	run(t, false, "--keys is for", "bench", "set", "--addr", d.addr(0), "--keys", "5")
	run(t, false, "--subscribers is for", "bench", "--addr", d.addr(0), "--subscribers", "5")
}
