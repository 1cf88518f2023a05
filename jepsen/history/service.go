package history

import (
	"fmt"
	"time"
)

// The bounds on service.
const (
	// MaxPause is how long a client of a healthy node may wait, while a majority is healthy.
	// It is also how long health checks may take to notice that service has stopped.
	MaxPause = 3 * time.Second
	// MaxSilence is how long a node may keep a blocked client that has been cut off.
	MaxSilence = 15 * time.Second
)

// A Probe is a small write, made only to see whether a node serves.
type Probe struct {
	Node       int
	Start, End time.Duration
	// Failure is empty if the write was acknowledged, or refused for a full disk.
	Failure string
}

func (p Probe) String() string {
	return fmt.Sprintf("[%.3f–%.3f s, n%d]", p.Start.Seconds(), p.End.Seconds(), p.Node+1)
}

// A HealthCheck is one of the ways to ask a node whether all is well.
type HealthCheck string

// The health checks.
const (
	Status HealthCheck = "status"
	Readyz HealthCheck = "/readyz"
)

// A HealthSample is the result of one health check. No answer counts as unhealthy.
type HealthSample struct {
	Check      HealthCheck
	Node       int
	Start, End time.Duration
	Healthy    bool
}

// AddProbe records a probe that has ended.
func (h *History) AddProbe(p Probe) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Probes = append(h.Probes, p)
}

// AddHealth records a health check that has ended.
func (h *History) AddHealth(s HealthSample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Health = append(h.Health, s)
}

// ProbesHaveEnded reports whether each node's probe that was under way at that time has ended.
func (h *History) ProbesHaveEnded(at time.Duration) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A node's probes run one after another.
	nodes := map[int]bool{}
	for _, p := range h.Probes {
		if p.End > at {
			nodes[p.Node] = true
		}
	}
	return len(nodes) == h.Nodes
}
