package speed

import (
	"strings"
	"testing"

	"quorill/cmd/quorill/load"
)

func TestARowComparesMediansWithTheBestPeerAndJudgesThem(t *testing.T) {
	all := samples{}
	rates := func(contender, id string, rounds ...float64) {
		for _, rate := range rounds {
			key := sampleKey{contender, id}
			all[key] = append(all[key], sample{load.Result{PerSecond: rate}, []float64{2, 3, 2}})
		}
	}
	delay := func(contender, id string, millis float64) {
		timings := []load.Timing{{Step: "add", P50Millis: millis}, {Step: "receipt", P50Millis: 2 * millis}}
		all[sampleKey{contender, id}] = []sample{{Result: load.Result{Timings: timings}}}
	}
	rates(quorill, "append-8", 9000, 1000, 6000)
	rates(redis, "append-8", 2000)
	rates(nats, "append-8", 4000)
	rates(quorill, "get", 500)
	rates(quorill, "get-follower", 400)
	delay(quorill, "latency", 1)
	delay(redis, "latency", 0.5)
	delay(nats, "latency", 4)
	delay(quorill, "publish-fanout", 60)

	got := strings.Join(strings.Fields(report{samples: all}.String()), " ")
	for _, row := range []string{
		"| 8 connections | 6,000 | 2,000 | 4,000 | 1.50x NATS | 2x, **missed** |",
		"| GET, 50 connections | 500 | | |",
		"| GET, 50 connections, through a follower | 400 | 0.80x the leader | 0.8x, met |",
		"| Of an append | 1.00 ms | 0.50 ms | 4.00 ms | 2.00x Redis | |",
		"| Their median delay | 120.00 ms | 1.20x 100 ms | at most 1x, **missed** |",
		"| 8 connections | 2.0 to 3.0 |",
	} {
		if !strings.Contains(got, row) {
			t.Errorf("there is no row %s in %s", row, got)
		}
	}
}
