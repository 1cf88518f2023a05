package fsm_test

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkJobHash is the life of a job framework's record of one job.
func BenchmarkJobHash(b *testing.B) {
	const jobsPerEntry = 100
	r := newReplica(b)
	data := strings.Repeat("d", 200)
	var lines []string
	for i := range jobsPerEntry {
		key := fmt.Sprint("bull:queue:", i)
		lines = append(lines, "HSET "+key+" name mail data "+data+" opts {} timestamp 1700000000000 delay 0 priority 0",
			"SADD active "+key, "HSET "+key+" processedOn 1700000000001", "HINCRBY "+key+" ats 1", "HMGET "+key+" data opts")
	}
	for i := range jobsPerEntry {
		key := fmt.Sprint("bull:queue:", i)
		lines = append(lines, "SREM active "+key, "DEL "+key)
	}
	jobs := request(0, lines...)
	b.ReportAllocs()
	for b.Loop() {
		for _, outcome := range r.applyOnly(r.batch(jobs)) {
			outcome.Reply.Close()
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*jobsPerEntry), "ns/job")
}
