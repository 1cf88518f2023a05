// Package load puts a queue server to work and measures it, for `quorill bench` and cmd/bench. It shares no code with
// the server, and is written to take little CPU, since the two often share a machine.
//
// Run carries out a Plan on any Client. Conn is the Client for servers that speak RESP.
package load

import (
	"runtime"
	"time"
)

// DefaultThreads is the GOMAXPROCS for a program that generates load. It leaves half of the cores to the servers. A
// thread with little to do is costly too, as it spins and is woken for each reply.
func DefaultThreads() int { return max(1, runtime.NumCPU()/2) }

// A Client is one connection to a queue. Each call is one round trip, and returns once
// the server has confirmed it.
type Client interface {
	Append(payloads [][]byte) error
	// Read takes up to n messages for a consumer group, waiting a moment for them if asked to. Unless visit is nil,
	// it is given at least the start of each payload.
	Read(n int, wait bool, visit func(payload []byte)) (got int, err error)
	// Ack acknowledges what the last Read took.
	Ack() error
	Close() error
}

// The workloads. Append, Cycle and Latency run on any Client, and the others need a Conn.
const (
	Append  = "append"
	Cycle   = "cycle"
	List    = "list"
	Latency = "latency"
	Set     = "set"
	Get     = "get"
	Publish = "publish"
)

// Workloads returns the names of all workloads.
func Workloads() []string { return []string{Append, Cycle, List, Latency, Set, Get, Publish} }

// StampBytes is the length of the timestamp with which each payload starts in the Latency and Publish workloads.
const StampBytes = 8

// A Plan is one measurement.
type Plan struct {
	Workload    string `json:"workload"`
	Connections int    `json:"connections"`
	// Batch is the number of messages in each round trip.
	Batch        int `json:"batch"`
	PayloadBytes int `json:"payload_bytes"`
	// Rate is the messages a second of the Latency workload. Publish keeps to it too, unless it is zero.
	Rate int `json:"rate,omitempty"`
	// Subscribers is how many connections receive each message of the Publish workload.
	Subscribers int `json:"subscribers,omitempty"`
	// The run ends after Duration, or sooner if Messages is not zero and that many have been sent.
	Duration time.Duration `json:"-"`
	Messages int64         `json:"-"`
	// Progress, unless nil, is called every second with the count so far.
	Progress func(elapsed time.Duration, messages int64) `json:"-"`
}

// A Timing is how long one kind of step took.
type Timing struct {
	Step       string  `json:"step"`
	P50Millis  float64 `json:"p50_ms"`
	P99Millis  float64 `json:"p99_ms"`
	P999Millis float64 `json:"p999_ms"`
	MaxMillis  float64 `json:"max_ms"`
}

// A Result counts the messages that went all the way through the workload.
type Result struct {
	Plan
	Messages int64   `json:"messages"`
	Seconds  float64 `json:"seconds"`
	// PerSecond is for the plan's duration, without the wait for the last replies. If there are consumers, it includes
	// the time that they took to catch up.
	PerSecond float64  `json:"per_second"`
	Timings   []Timing `json:"timings"`
	// Unsent counts the messages that were due at Plan.Rate well before the end, and that were never sent.
	Unsent int64 `json:"unsent,omitempty"`
}
