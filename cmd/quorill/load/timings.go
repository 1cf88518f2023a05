package load

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A step is a part of a workload that is timed. Results list the steps in this order.
type step int

const (
	addStep step = iota
	readStep
	ackStep
	receiptStep
	publishStep
	pushStep
	popStep
	setStep
	getStep
	stepCount
)

var stepNames = [stepCount]string{"add", "read", "ack", "receipt", "publish", "push", "pop", "set", "get"}

// timings holds a histogram for each step that has run. One for each connection would need no lock, but each takes
// 190 KB, and together they would push the servers out of the processor's cache.
type timings struct {
	mu               sync.Mutex
	histogramsMicros [stepCount]*hdrhistogram.Histogram
}

// recordSince records a step that began at the given time and has just ended.
func (t *timings) recordSince(s step, began time.Time) { t.record(s, time.Since(began)) }

func (t *timings) record(s step, durations ...time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, took := range durations {
		if t.histogramsMicros[s] == nil {
			t.histogramsMicros[s] = hdrhistogram.New(1, time.Hour.Microseconds(), 3)
		}
		_ = t.histogramsMicros[s].RecordValue(took.Microseconds()) // No step outlasts the histogram's range.
	}
}

// percentiles is for when all steps have ended.
func (t *timings) percentiles() (all []Timing) {
	for s, histogram := range t.histogramsMicros {
		if histogram == nil {
			continue
		}
		at := func(percent float64) float64 { return float64(histogram.ValueAtQuantile(percent)) / 1000 }
		all = append(all, Timing{stepNames[s], at(50), at(99), at(99.9), at(100)})
	}
	return all
}
