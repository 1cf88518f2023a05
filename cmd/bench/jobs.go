package main

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

const (
	jobPrefix   = "bull:mail:"
	waitingJobs = jobPrefix + "wait"
	// startMillis is a Unix time from which jobs' timestamps and scores count.
	startMillis = 1_800_000_000_000
)

// jobHash returns the command that stores a job as BullMQ does, with about payloadBytes of data.
func jobHash(n int64) []string {
	data := `{"to":"user` + decimal(n) + `@example.com","template":"welcome","token":"` + randomText(n, 32) + `"}`
	return []string{
		"HSET", jobPrefix + decimal(n), "name", "send", "data", data, "opts", `{"attempts":3}`,
		"timestamp", decimal(startMillis + n), "delay", "0", "priority", "0",
	}
}

// addWaitingJob is an operation that stores a job, and puts its ID in the list of those that wait.
func addWaitingJob(n int64) [][]string {
	return [][]string{jobHash(n), {"LPUSH", waitingJobs, decimal(n)}}
}

func jobsCommand() *cobra.Command {
	var jobs int64
	cmd := &cobra.Command{
		Use: "jobs", Short: "Measure memory and disk with very many waiting BullMQ jobs (Linux)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if jobs < 1 {
				return errors.New("--jobs must be at least 1")
			}
			var results resultTable
			results.record("Waiting jobs", "%d", jobs)
			err := results.measure(cmd.Context(), jobs, (*experiment).addJobs, (*experiment).readJobs)
			results.print()
			return err
		},
	}
	cmd.Flags().Int64Var(&jobs, "jobs", 10_000_000, "how many jobs wait")
	return cmd
}

// addJobs measures the memory that the jobs take, until the nodes have finished compacting them, and then the disk.
func (e *experiment) addJobs() error {
	var added load.Result
	var state, log float64
	peak, err := e.peakMB(func() (err error) {
		added, err = operation(addWaitingJob).fill(e.ctx, e.Target(), e.entries)
		state, log = e.settledDisk()
		return err
	})
	if err != nil {
		return err
	}
	e.record("Jobs added a second", "%.0f", added.PerSecond)
	e.record("Peak memory of a node, adding (the target is 512 MB)", "%.0f MB", peak)
	e.record("Disk of a node", "%.0f MB, or %.0f bytes a job, and %.0f MB of log",
		state, state*megabyte/float64(e.entries), log)
	return errors.Join(e.expectCount("DBSIZE", e.entries+1), e.expectCount("LLEN "+waitingJobs, e.entries))
}

// readJobs reads jobs at random, which fills the leader's cache.
func (e *experiment) readJobs() error {
	peak, err := e.peakMB(func() error {
		return e.recordMedian("HGETALL of any job", 100*samples, func(int) string {
			return "HGETALL " + jobPrefix + decimal(rand.Int64N(e.entries))
		})
	})
	e.record("Peak memory of a node, reading", "%.0f MB", peak)
	return err
}

// expectCount fails unless a command gives the number that shows that the measurement was of the right data.
func (e *experiment) expectCount(line string, want int64) error {
	reply, err := ask(e.conn, line)
	if err == nil && reply.Int != want {
		err = fmt.Errorf("%s gave %s, and not %d", line, reply, want)
	}
	return err
}
