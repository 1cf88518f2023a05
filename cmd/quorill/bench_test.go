package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"quorill/cmd/quorill/load"
)

func TestBenchMeasuresEachWorkloadAndTidiesUp(t *testing.T) {
	d := startDev(t)
	must(t, d.client(0).Set(t.Context(), "mine", 1, 0).Err())
	for workload, steps := range map[string]string{"append": "add", "cycle": "add read ack", "list": "push pop", "latency": "add receipt"} {
		out, err := exec.CommandContext(t.Context(), program, "bench", workload, "--addr", d.addr(1), "--json",
			"--duration", "500ms", "--connections", "2", "--batch", "3", "--waitaof").Output()
		must(t, err)
		var result load.Result
		must(t, json.Unmarshal(out, &result))
		if result.Messages == 0 || result.Messages%3 != 0 && workload != "latency" || len(result.Timings) != len(strings.Fields(steps)) {
			t.Errorf("%s gave %s", workload, out)
		}
		for _, timing := range result.Timings {
			if !strings.Contains(steps, timing.Step) || timing.P50Millis <= 0 || timing.MaxMillis < timing.P99Millis {
				t.Errorf("%s gave %+v", workload, timing)
			}
		}
	}
	if keys, err := d.client(0).Keys(t.Context(), "*").Result(); len(keys) != 1 {
		t.Errorf("the keys left are %v, %v", keys, err)
	}
	run(t, true, "MEDIAN", "bench", "--addr", d.addr(0), "--duration", "100ms", "--connections", "1")
	run(t, true, "due and never sent", "bench", "latency", "--addr", d.addr(0), "--duration", "200ms", "--connections", "1", "--rate", "1000000")
	run(t, false, "--rate is for", "bench", "--addr", d.addr(0), "--rate", "5")
	run(t, false, "--payload-bytes must be", "bench", "--addr", d.addr(0), "--payload-bytes", "1")
	run(t, false, `invalid argument "nonsense"`, "bench", "nonsense")
}
