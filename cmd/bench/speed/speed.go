// Package speed compares Quorill with other systems, load by load. It owns the list of loads and their targets
// (scenarios.go), the order in which they run, and the tables of results.
package speed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"quorill/cmd/bench/system"
	"quorill/cmd/quorill/load"
)

// The contenders.
const (
	quorill    = "Quorill"
	released   = "last release"
	redis      = "Redis"
	nats       = "NATS"
	rabbitMQ   = "RabbitMQ"
	postgreSQL = "PostgreSQL"
	loneRedis  = "lone Redis"
)

func contenderNames() []string {
	return []string{quorill, released, redis, nats, rabbitMQ, postgreSQL, loneRedis}
}

// contenderID is the form of a name that Config.Contenders uses.
func contenderID(name string) string { return strings.ToLower(strings.ReplaceAll(name, " ", "-")) }

// ContenderIDs lists what Config.Contenders can name.
func ContenderIDs() (ids []string) {
	for _, name := range contenderNames() {
		ids = append(ids, contenderID(name))
	}
	return ids
}

// LoadIDs lists what Config.Loads can name.
func LoadIDs() (ids []string) {
	for _, s := range loads() {
		ids = append(ids, s.id)
	}
	return ids
}

// loads returns one scenario for each load.
func loads() (all []scenario) {
	for _, s := range sections() {
		all = append(all, s.scenarios...)
	}
	return slices.CompactFunc(all, func(a, b scenario) bool { return a.id == b.id })
}

// A Config describes a comparison.
type Config struct {
	system.Options
	// Program is the Quorill binary to measure.
	Program string
	// Loads and Contenders choose by patterns, as path.Match takes them.
	Loads, Contenders []string
	Rounds            int
	Duration          time.Duration
	// ReleaseEverywhere runs the last release on all loads, and not only where a target refers to it.
	ReleaseEverywhere bool
	// Spread shows the lowest and the highest round beside each median.
	Spread bool
	// Progress gets a line for each measurement.
	Progress io.Writer
}

func (c Config) system(contender string) system.System {
	return map[string]system.System{
		quorill:    system.Quorill{Program: c.Program},
		released:   system.Quorill{Program: c.Options.Program("quorill-released")},
		redis:      system.Redis{Durable: true},
		nats:       system.NATS{},
		rabbitMQ:   system.RabbitMQ{},
		postgreSQL: system.PostgreSQL{},
		loneRedis:  system.Redis{},
	}[contender]
}

func matchesAny(patterns []string, id string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, id) // A bad pattern matches nothing, which checkPatterns reports.
		return matches
	})
}

func checkPatterns(patterns, ids []string) error {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(ids, func(id string) bool { return matchesAny([]string{pattern}, id) }) {
			return fmt.Errorf("%q matches none of %s", pattern, strings.Join(ids, ", "))
		}
	}
	return nil
}

// A turn is one start of a contender, and the loads that it then runs.
type turn struct {
	contender string
	delayed   bool
	loads     []scenario
}

// turns returns the turns of a round.
func (c Config) turns() (turns []turn) {
	for _, delayed := range []bool{false, true} {
		for _, contender := range contenderNames() {
			t := turn{contender: contender, delayed: delayed}
			runsAll := contender == quorill || contender == released && c.ReleaseEverywhere
			for _, s := range loads() {
				if s.delayed == delayed && matchesAny(c.Loads, s.id) && (runsAll || slices.Contains(s.others, contender)) {
					t.loads = append(t.loads, s)
				}
			}
			if t.loads != nil && matchesAny(c.Contenders, contenderID(contender)) {
				turns = append(turns, t)
			}
		}
	}
	return turns
}

// Compare runs the rounds, and returns the results as Markdown. A contender that fails does not stop the others, so
// there can be both results and an error.
func Compare(ctx context.Context, c Config) (string, error) {
	if err := errors.Join(checkPatterns(c.Loads, LoadIDs()), checkPatterns(c.Contenders, ContenderIDs())); err != nil {
		return "", err
	}
	turns := c.turns()
	if len(turns) == 0 {
		return "", errors.New("none of those contenders runs any of those loads")
	}
	all := samples{}
	var failures []error
	for round := range c.Rounds {
		for i := 0; i < len(turns) && ctx.Err() == nil; i++ {
			// The order rotates with each round, so that no contender always runs first.
			t := turns[(i+round)%len(turns)]
			if err := c.take(ctx, t, round+1, all); err != nil {
				failures = append(failures, fmt.Errorf("round %d, %s: %w", round+1, t.contender, err))
			}
		}
	}
	return report{all, c.Spread}.String(), errors.Join(append(failures, ctx.Err())...)
}

// take runs the loads of a turn. After a load that fails, it starts the contender afresh for the rest.
func (c Config) take(ctx context.Context, t turn, round int, all samples) error {
	if t.delayed {
		c.Delay = linkDelay
	}
	var rest []scenario
	err := c.system(t.contender).With(ctx, c.Options, func(running system.Running) error {
		for i, s := range t.loads {
			rest = t.loads[i+1:]
			one, err := c.measure(ctx, running, s)
			if err != nil {
				return fmt.Errorf("%s: %w", s.id, err)
			}
			key := sampleKey{t.contender, s.id}
			all[key] = append(all[key], one)
			_, _ = fmt.Fprintf(c.Progress, "round %d  %-12s  %-23s %10s\n",
				round, t.contender, s.id, s.format(s.figure(one.Result)))
			if len(rest) > 0 {
				if err := running.Clear(ctx); err != nil {
					return fmt.Errorf("after %s: %w", s.id, err)
				}
			}
		}
		return nil
	})
	if err != nil && len(rest) > 0 && ctx.Err() == nil {
		t.loads = rest
		return errors.Join(err, c.take(ctx, t, round, all))
	}
	return err
}

// measuresWrites reports whether the bytes that the nodes write are measured too.
func (s scenario) measuresWrites() bool {
	return s.job.Workload == load.Append && !s.delayed && !s.job.ThroughFollower
}

func (c Config) measure(ctx context.Context, running system.Running, s scenario) (one sample, err error) {
	nodes := running.Processes()
	nodes.Settle(ctx)
	before := nodes.WrittenBytes()
	s.job.Duration = c.Duration
	if s.bullMQ != "" {
		one.Result, err = runBullMQ(ctx, c.Options, running, s.bullMQ, s.job.Plan)
	} else {
		one.Result, err = running.Run(ctx, s.job)
	}
	if err := errors.Join(err, ctx.Err()); err != nil || !s.measuresWrites() {
		return one, err
	}
	nodes.Settle(ctx) // What a node writes in the background counts too.
	payload := float64(one.Messages) * float64(one.PayloadBytes)
	for node, after := range nodes.WrittenBytes() {
		one.amplification = append(one.amplification, float64(after-before[node])/payload)
	}
	return one, nil
}
