package main

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

// storedJobs is how many jobs and members there are before the measurements, for the reads to find.
const storedJobs = 10_000

// moveScript takes a job from a sorted set, marks it in its hash, and puts it back for later. It is about as much work
// as a framework's script for fetching a job, and leaves as many jobs as it found.
const moveScript = `
local options = cjson.decode(ARGV[2])
local id = redis.call('ZPOPMIN', KEYS[1])[1]
local job = ARGV[1] .. id
redis.call('HSET', job, 'processedOn', options.now)
redis.call('HINCRBY', job, 'attemptsStarted', 1)
redis.call('ZADD', KEYS[1], options.now, id)
return redis.call('HGETALL', job)`

// A typeScenario is an operation on hashes, sets, sorted sets or scripts.
type typeScenario struct {
	name      string
	isWrite   bool
	operation operation
}

func typeScenarios() []typeScenario {
	sum := sha1.Sum([]byte(moveScript))
	moveSHA := hex.EncodeToString(sum[:])
	// A prime stride visits the stored jobs out of order.
	stored := func(n int64) string { return decimal(n * 7919 % storedJobs) }
	return []typeScenario{
		{"HSET of a job, and DEL", true, func(n int64) [][]string {
			add := jobHash(storedJobs + n)
			return [][]string{add, {"DEL", add[1]}}
		}},
		{"HINCRBY", true, func(n int64) [][]string { return one("HINCRBY", jobPrefix+stored(n), "delay", "1") }},
		{"HGETALL", false, func(n int64) [][]string { return one("HGETALL", jobPrefix+stored(n)) }},
		{"SADD and SREM", true, func(n int64) [][]string {
			name := memberName(n)
			return [][]string{{"SADD", "ids", name}, {"SREM", "ids", name}}
		}},
		{"SISMEMBER", false, func(n int64) [][]string { return one("SISMEMBER", "ids", stored(n)) }},
		{"ZADD and ZPOPMIN", true, func(n int64) [][]string {
			return [][]string{{"ZADD", "delayed", memberScore(storedJobs + n), memberName(n)}, {"ZPOPMIN", "delayed"}}
		}},
		{"ZRANGE of 10, by score", false, func(int64) [][]string {
			return one("ZRANGE", "delayed", "-inf", "+inf", "BYSCORE", "LIMIT", "0", "10")
		}},
		{"EVALSHA of five commands", true, func(n int64) [][]string {
			return one("EVALSHA", moveSHA, "1", "scheduled", jobPrefix, `{"now":`+memberScore(storedJobs+n)+`}`)
		}},
	}
}

// loadScript loads moveScript, if the scenario calls it.
func (s typeScenario) loadScript(ctx context.Context, target load.Target) error {
	if s.operation(0)[0][0] != "EVALSHA" {
		return nil
	}
	_, err := operation(func(int64) [][]string { return one("SCRIPT", "LOAD", moveScript) }).fill(ctx, target, 1)
	return err
}

func storeJob(n int64) [][]string {
	id := decimal(n)
	return [][]string{
		jobHash(n), {"SADD", "ids", id},
		{"ZADD", "delayed", memberScore(n), id}, {"ZADD", "scheduled", memberScore(n), id},
	}
}

// A respContender is a server that speaks RESP. Its function starts it, calls use, and stops it.
type respContender struct {
	name string
	with func(ctx context.Context, use func(load.Target) error) error
}

func respContenders(redisServer string) []respContender {
	quorill := func(ctx context.Context, use func(load.Target) error) error {
		return withThreeNodes(ctx, func(t *threeNodes) error { return use(load.Target{Addr: t.leader.Addr}) })
	}
	return []respContender{
		{"Quorill", quorill},
		{"one Redis, fsync always", redisSetup{server: redisServer, durable: true}.with},
		{"three, WAITAOF", redisSetup{server: redisServer, replicas: 2, durable: true}.with},
	}
}

// A typeRun measures each scenario at each depth of pipeline, on each contender.
type typeRun struct {
	scenarios []typeScenario
	duration  time.Duration
	// rates holds the result of each round, by the names of the contender and the row.
	rates map[[2]string][]float64
	rows  []string
}

func typesCommand() *cobra.Command {
	r := typeRun{rates: map[[2]string][]float64{}}
	var rounds int
	var redisServer, only string
	cmd := &cobra.Command{
		Use: "types", Short: "Compare the rates of hashes, sets, sorted sets and scripts with a durable Redis's",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if rounds < 1 {
				return errors.New("--rounds must be at least 1")
			}
			r.scenarios = slices.DeleteFunc(typeScenarios(), func(s typeScenario) bool {
				return !strings.Contains(s.name, only)
			})
			contenders := respContenders(redisServer)
			for round := range rounds {
				for i := range contenders {
					// The order rotates with each round, so that no contender always runs first.
					c := contenders[(i+round)%len(contenders)]
					err := c.with(cmd.Context(), func(t load.Target) error { return r.measure(cmd.Context(), c.name, t) })
					if err != nil {
						return fmt.Errorf("%s: %w", c.name, err)
					}
				}
			}
			r.print(contenders)
			return nil
		},
	}
	f := cmd.Flags()
	f.IntVar(&rounds, "rounds", 3, "how many times each contender runs")
	f.DurationVar(&r.duration, "duration", 1500*time.Millisecond, "how long each measurement takes")
	f.StringVar(&redisServer, "redis", "", "the `path` of redis-server")
	f.StringVar(&only, "only", "", "run only the scenarios whose name has this `text`")
	_ = cmd.MarkFlagRequired("redis") // This fails only for a flag that does not exist.
	return cmd
}

// measure runs each scenario once on a contender that has just started.
func (r *typeRun) measure(ctx context.Context, contender string, target load.Target) error {
	if _, err := operation(storeJob).fill(ctx, target, storedJobs); err != nil {
		return err
	}
	for _, s := range r.scenarios {
		if err := s.loadScript(ctx, target); err != nil {
			return err
		}
		for _, depth := range []int{1, 32} {
			t := target
			t.WaitAOF = target.WaitAOF && s.isWrite
			syscall.Sync() // No scenario should pay for the writes of the one before.
			result, err := s.operation.run(ctx, t, load.Plan{Connections: 50, Batch: depth, Duration: r.duration})
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			row := fmt.Sprintf("%s, 50 x %d", s.name, depth)
			printLine("%-24s %-36s %8.0f/s", contender, row, result.PerSecond)
			if !slices.Contains(r.rows, row) {
				r.rows = append(r.rows, row)
			}
			key := [2]string{contender, row}
			r.rates[key] = append(r.rates[key], result.PerSecond)
		}
	}
	return nil
}

// print prints the medians. Beside each but the first contender's is the ratio of the first's to it.
func (r *typeRun) print(contenders []respContender) {
	table := [][]string{{"Operations a second (Quorill's ratio)"}}
	for _, c := range contenders {
		table[0] = append(table[0], c.name)
	}
	for _, row := range r.rows {
		own := median(r.rates[[2]string{contenders[0].name, row}])
		cells := []string{row, cell("%.0f", own)}
		for _, c := range contenders[1:] {
			rate := median(r.rates[[2]string{c.name, row}])
			cells = append(cells, cell("%.0f", rate)+cell(" (%.2fx)", own/rate))
		}
		table = append(table, cells)
	}
	printTable(table)
}
