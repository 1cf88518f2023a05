package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
)

// Each reports the time for one message, on a replica that sends no replies.

func (r *replica) measure(b *testing.B, messages int, entry func()) {
	r.discardsReplies = true
	b.ReportAllocs()
	for b.Loop() {
		entry()
		clear(r.log[max(0, len(r.log)-3):])
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*messages), "ns/message")
}

var element = strings.Repeat("v", 100)

func BenchmarkAppend(b *testing.B) {
	for name, trim := range map[string]string{"plain": "", "trimming": "MAXLEN 100000"} {
		b.Run(name, func(b *testing.B) {
			r, adds := newReplica(b), request(0, slices.Repeat([]string{"XADD s " + trim + " * v " + element}, 1000)...)
			r.measure(b, 1000, func() { r.apply(r.batch(adds)) })
		})
	}
}

// Fifty consumers each add, read and acknowledge ten.
func BenchmarkCycle(b *testing.B) {
	r, next := newReplica(b), 1
	r.write("XGROUP CREATE s g 0 MKSTREAM")
	var reads []string
	for i := range 50 {
		reads = append(reads, fmt.Sprint("XREADGROUP GROUP g w", i, " COUNT 10 STREAMS s >"))
	}
	add, read := request(0, slices.Repeat([]string{"XADD s MAXLEN 100000 0-* v " + element}, 500)...), request(0, reads...)
	r.measure(b, 500, func() {
		r.apply(r.batch(add))
		r.apply(r.batch(read))
		var acks [][]string
		for range 50 {
			ack := []string{"XACK", "s", "g"}
			for ; len(ack) < 13; next++ {
				ack = append(ack, fmt.Sprint("0-", next))
			}
			acks = append(acks, ack)
		}
		r.apply(r.batch(fsm.Request{Commands: commands(acks...)}))
	})
	expect(b, r.read("XPENDING", "s", "g").Items[0], "0")
}

// A message is pushed on one end, and one is popped from the other.
func BenchmarkListEnds(b *testing.B) {
	for _, length := range []int{10, 10_000_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			r := newReplica(b)
			for fill := min(length, 5000); r.write("LLEN l").Int < int64(length); clear(r.log) {
				r.write("LPUSH l" + strings.Repeat(" "+element, fill))
			}
			steps := request(0, slices.Repeat([]string{"LPUSH l " + element, "RPOP l"}, 100)...)
			r.measure(b, 100, func() { r.apply(r.batch(steps)) })
		})
	}
}
