package audit

import (
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// skippedReportDelay is how long after a line is skipped the count of such lines is logged.
const skippedReportDelay = 2 * time.Second

// An allowance limits the lines about one kind of event, and logs how many it has skipped.
type allowance struct {
	log     *slog.Logger
	kind    string
	limiter *rate.Limiter

	mu      sync.Mutex
	skipped int
	// report is running while skipped is not zero.
	report *time.Timer
}

func newAllowance(log *slog.Logger, kind string, linesPerSecond rate.Limit, burst int) *allowance {
	return &allowance{log: log, kind: kind, limiter: rate.NewLimiter(linesPerSecond, burst)}
}

// take reports whether a line may be written, and otherwise counts it as skipped.
func (a *allowance) take() bool {
	if a.limiter.Allow() {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.skipped == 0 {
		a.report = time.AfterFunc(skippedReportDelay, a.reportSkipped)
	}
	a.skipped++
	return false
}

func (a *allowance) reportSkipped() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.skipped == 0 {
		return
	}
	a.report.Stop()
	a.log.Warn("too many events to log each", "kind", a.kind, "skipped", a.skipped)
	a.skipped = 0
}
