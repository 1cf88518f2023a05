package fsm_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"quorill/fsm"
)

// Each benchmark applies log entries as a busy cluster packs them, and reports the processor time for
// one message. That includes the garbage collector and Pebble's background work.

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure repeats a round of so many messages.
func (r *replica) measure(b *testing.B, messages int, round func()) {
	b.ReportAllocs()
	before := processorTime(b)
	for b.Loop() {
		round()
		clear(r.log[max(0, len(r.log)-3):])
	}
	b.ReportMetric(float64(processorTime(b)-before)/float64(b.N*messages), "cpu-ns/message")
}

// applyAndForget applies a log entry a millisecond after the last, and keeps neither it nor its replies.
func (r *replica) applyAndForget(requests ...fsm.Request) {
	r.entry.TimeMicros += 1000
	entry := r.entry
	entry.Batches = [][]byte{r.batch(requests...)}
	r.log = append(r.log, nil)
	applied, err := r.Apply(uint64(len(r.log)), entry.Encode(), func(fsm.Origin) bool { return !r.discardsReplies })
	if err != nil {
		r.t.Fatal(err)
	}
	for _, receipt := range applied.Receipts {
		for _, outcome := range receipt.Outcomes {
			if outcome.Kind != fsm.Done {
				r.t.Fatal("a request did not run")
			}
			outcome.Reply.Close()
		}
	}
}

// onBothRoles runs a benchmark on a replica that sends the replies, and on one that does not.
func onBothRoles(b *testing.B, name string, run func(*testing.B, *replica)) {
	for _, role := range []string{"leader", "follower"} {
		b.Run(name+"/"+role, func(b *testing.B) {
			r := newReplica(b)
			r.discardsReplies = role == "follower"
			run(b, r)
		})
	}
}

// pipelines returns the requests of so many connections, each of which repeats a command.
func pipelines(connections, depth int, line string) []fsm.Request {
	return slices.Repeat([]fsm.Request{request(0, slices.Repeat([]string{line}, depth)...)}, connections)
}

var element = strings.Repeat("v", 100)

func BenchmarkAppend(b *testing.B) {
	for _, load := range []struct {
		name                          string
		connections, depth, sizeBytes int
		options                       string
	}{
		{"1", 1, 1, 100, ""},
		{"8", 8, 1, 100, ""},
		{"25x32", 25, 32, 100, ""},
		{"trimming", 25, 32, 100, "MAXLEN 100000"},
		{"4KiB", 25, 4, 4 << 10, ""},
		{"256KiB", 4, 1, 256 << 10, ""},
	} {
		onBothRoles(b, load.name, func(b *testing.B, r *replica) {
			line := "XADD s " + load.options + " * v " + strings.Repeat("v", load.sizeBytes)
			adds := pipelines(load.connections, load.depth, line)
			r.measure(b, load.connections*load.depth, func() { r.applyAndForget(adds...) })
		})
	}
}

func BenchmarkManyStreams(b *testing.B) {
	const streams, perEntry = 10_000, 500
	var lines []string
	for i := range streams {
		lines = append(lines, fmt.Sprint("XADD s", i*7919%streams, " * v ", element))
	}
	var adds []fsm.Request
	for part := range slices.Chunk(lines, perEntry) {
		adds = append(adds, request(0, part...))
	}
	r := newReplica(b)
	r.discardsReplies = true
	r.measure(b, streams, func() {
		for _, add := range adds {
			r.applyAndForget(add)
		}
	})
}

// Each consumer in turn adds, reads and acknowledges ten. A log entry has a request from each, and
// they are at different points of that cycle.
func BenchmarkCycle(b *testing.B) {
	const consumers, count = 24, 10
	for _, load := range []struct{ name, setup string }{
		{"plain", "XLEN s"},
		{"policy", "Q.POLICY s g ACK-TIMEOUT 30000 MAX-DELIVERIES 5 DEAD-LETTER dead"},
	} {
		onBothRoles(b, load.name, func(b *testing.B, r *replica) {
			r.applyAndForget(request(0, "XGROUP CREATE s g 0 MKSTREAM", load.setup))
			add := pipelines(1, count, "XADD s 0-* v "+element)[0]
			var reads []fsm.Request
			for i := range consumers {
				reads = append(reads, request(0, fmt.Sprint("XREADGROUP GROUP g w", i, " COUNT ", count, " STREAMS s >")))
			}
			var turn int
			var delivered int64
			var heldFrom [consumers]int64
			ack := append([][]byte{[]byte("XACK"), []byte("s"), []byte("g")}, make([][]byte, count)...)
			requests := make([]fsm.Request, consumers)
			r.measure(b, consumers*count/3, func() {
				for i := range requests {
					switch phase := turn - i%3; {
					case phase < 0 || phase%3 == 0:
						requests[i] = add
					case phase%3 == 1:
						requests[i] = reads[i]
						heldFrom[i] = delivered + 1
						delivered += count
					default:
						for n := range int64(count) {
							ack[3+n] = strconv.AppendInt(append(ack[3+n][:0], "0-"...), heldFrom[i]+n, 10)
						}
						requests[i] = fsm.Request{Commands: commands()}
						requests[i].Add(ack)
					}
				}
				turn++
				r.applyAndForget(requests...)
			})
			expect(b, r.read("XPENDING", "s", "g").Items[0].Int <= consumers*count, "true")
		})
	}
}

// Messages are pushed on one end and popped from the other, ten at a time.
func BenchmarkListEnds(b *testing.B) {
	for _, length := range []int{10, 10_000_000} {
		onBothRoles(b, fmt.Sprint(length), func(b *testing.B, r *replica) {
			for left := length; left > 0; left -= 5000 {
				r.applyAndForget(request(0, "LPUSH l"+strings.Repeat(" "+element, min(left, 5000))))
			}
			pair := slices.Concat(pipelines(1, 10, "LPUSH l "+element), pipelines(1, 10, "RPOP l"))
			requests := slices.Repeat(pair, 12)
			r.measure(b, 120, func() { r.applyAndForget(requests...) })
		})
	}
}

// A burst of timers falls due at once, and is cleared in sweeps of the size that a busy leader gives.
func BenchmarkSweeps(b *testing.B) {
	const timers, sweepWork = 100_000, 20_000
	for _, burst := range []struct{ name, each, then string }{
		{"expiry", "SET k# v PX 60000", "TIME"},
		{"delays", "Q.ADD s DELAY 60000 v " + element, "TIME"},
		{"dead letters", "XADD s * v " + element, "XREADGROUP GROUP g w COUNT 100000 STREAMS s >"},
	} {
		b.Run(burst.name, func(b *testing.B) {
			var spent time.Duration
			sweeps := 0
			for b.Loop() {
				r := newReplica(b)
				r.discardsReplies = true
				r.applyAndForget(request(0, "XGROUP CREATE s g 0 MKSTREAM",
					"Q.POLICY s g ACK-TIMEOUT 60000 MAX-DELIVERIES 1 DEAD-LETTER dead"))
				for part := range slices.Chunk(numbered(timers, burst.each), 1000) {
					r.applyAndForget(request(0, part...))
				}
				r.applyAndForget(request(0, burst.then))
				r.checkpoint() // this moves the records from memory to tables
				r.entry.TimeMicros += time.Hour.Microseconds()

				before := processorTime(b)
				for r.sweepOnce(sweepWork) {
					sweeps++
				}
				spent += processorTime(b) - before
			}
			b.ReportMetric(float64(spent)/float64(b.N*timers), "cpu-ns/timer")
			b.ReportMetric(float64(b.N*timers)/float64(sweeps), "timers/sweep")
		})
	}
}

// sweepOnce applies what is due, and reports whether there was anything.
func (r *replica) sweepOnce(work int64) bool {
	writes, err := r.Due(r.entry.TimeMicros, work)
	must(r.t, err)
	for _, write := range writes {
		r.applyAndForget(fsm.Request{Commands: write})
	}
	return len(writes) > 0
}
