package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/table"
	"quorill/cmd/quorill/load"
	"quorill/internal/rig"
)

const (
	smallSetMembers = 1000
	// blockCommands is how many commands are timed together, and so the depth of a pipeline.
	blockCommands = 200
	// scoreStep leaves room between two members' scores for those that are added later.
	scoreStep = 10
)

// A sortedSet is a key that holds the members with the numbers from first up to end. Their scores rise with their
// numbers, as a scheduler's times do, and their names are in random order, as job IDs are.
type sortedSet struct {
	key        string
	first, end int64
}

func memberName(n int64) string { return randomText(n, 20) }

func memberScore(n int64) string { return decimal(startMillis + scoreStep*n) }

func (s sortedSet) anyMember() int64 { return s.first + rand.Int64N(s.end-s.first) }

// add returns the command that adds the members with the numbers from first up to end.
func (s sortedSet) add(first, end int64) []string {
	args := []string{"ZADD", s.key}
	for n := first; n < end; n++ {
		args = append(args, memberScore(n), memberName(n))
	}
	return args
}

// A setCommand is a command to time. It returns the i-th of a block, and unless that is a read, a command to undo it.
type setCommand struct {
	name string
	make func(s sortedSet, i int64) (timed, undo []string)
}

func commandsAtRandomPlaces() []setCommand {
	return []setCommand{
		{"ZADD", func(s sortedSet, _ int64) (timed, undo []string) {
			name := memberName(-1 - rand.Int64())
			score := decimal(startMillis + scoreStep*s.anyMember() + scoreStep/2)
			return []string{"ZADD", s.key, score, name}, []string{"ZREM", s.key, name}
		}},
		{"ZPOPMIN", func(s sortedSet, i int64) (timed, undo []string) {
			return []string{"ZPOPMIN", s.key}, s.add(s.first+i, s.first+i+1)
		}},
		{"ZREM", func(s sortedSet, i int64) (timed, undo []string) {
			// Each command has a stretch of the set to itself, so that none finds its member already gone.
			stretch := (s.end - s.first) / blockCommands
			n := s.first + i*stretch + rand.Int64N(stretch)
			return []string{"ZREM", s.key, memberName(n)}, s.add(n, n+1)
		}},
		{"ZRANK", func(s sortedSet, _ int64) (timed, undo []string) {
			return []string{"ZRANK", s.key, memberName(s.anyMember())}, nil
		}},
		{"ZCOUNT", func(s sortedSet, _ int64) (timed, undo []string) {
			a, b := s.anyMember(), s.anyMember()
			return []string{"ZCOUNT", s.key, memberScore(min(a, b)), memberScore(max(a, b))}, nil
		}},
		{"ZRANGE of 10, by rank", func(s sortedSet, _ int64) (timed, undo []string) {
			rank := s.anyMember() - s.first
			return []string{"ZRANGE", s.key, decimal(rank), decimal(rank + 9)}, nil
		}},
		{"ZRANGE of 10, by score", func(s sortedSet, _ int64) (timed, undo []string) {
			return []string{"ZRANGE", s.key, memberScore(s.anyMember()), "+inf", "BYSCORE", "LIMIT", "0", "10"}, nil
		}},
	}
}

func pollsOfTheHead() []setCommand {
	return []setCommand{
		{"Polling by rank", func(s sortedSet, _ int64) (timed, undo []string) {
			return []string{"ZRANGE", s.key, "0", "0", "WITHSCORES"}, nil
		}},
		{"Polling by score, one due", func(s sortedSet, _ int64) (timed, undo []string) {
			return []string{"ZRANGEBYSCORE", s.key, "-inf", memberScore(s.first), "LIMIT", "0", "1"}, nil
		}},
		{"Polling by score, none due", func(s sortedSet, _ int64) (timed, undo []string) {
			return []string{"ZRANGEBYSCORE", s.key, "-inf", memberScore(s.first - 1), "LIMIT", "0", "1"}, nil
		}},
	}
}

func sortedSetCommand() *cobra.Command {
	var members int64
	cmd := &cobra.Command{
		Use: "zset", Short: "Compare large and churned sorted sets with small, fresh ones (Linux)",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if members < 10*smallSetMembers {
				return fmt.Errorf("--members must be at least %d", 10*smallSetMembers)
			}
			var results resultTable
			results.record("Members", "%d against %d; the target is at most 3x", members, smallSetMembers)
			err := results.measure(cmd.Context(), members, (*experiment).largeSortedSet, (*experiment).churnedSortedSet)
			results.print()
			return err
		},
	}
	cmd.Flags().Int64Var(&members, "members", 10_000_000,
		"the size of the large set; a tenth as many members pass through the churned one")
	return cmd
}

// fillSortedSet adds a set's members, and returns how many it added each second.
func (e *experiment) fillSortedSet(s sortedSet) (perSecond float64, err error) {
	const each = 500
	addSome := operation(func(i int64) [][]string {
		first := s.first + i*each
		return one(s.add(first, min(first+each, s.end))...)
	})
	size := s.end - s.first
	result, err := addSome.run(e.ctx, e.Target(), load.Plan{
		Connections: 4, Batch: 1, Messages: (size + each - 1) / each,
	})
	return float64(size) / result.Seconds, errors.Join(err, e.expectCount("ZCARD "+s.key, size))
}

func (e *experiment) largeSortedSet() error {
	small := sortedSet{key: "small", end: smallSetMembers}
	large := sortedSet{key: "large", end: e.entries}
	if _, err := e.fillSortedSet(small); err != nil {
		return err
	}
	peak, err := e.peakMB(func() error {
		perSecond, err := e.fillSortedSet(large)
		if err != nil {
			return err
		}
		e.record("Members added a second", "%.0f", perSecond)
		e.recordDisk("Disk of a node", 0)
		return e.recordRatios(commandsAtRandomPlaces(), small, large)
	})
	if err != nil {
		return err
	}
	e.record("Peak memory of a node", "%.0f MB", peak)
	return e.recordDeletes(small, large)
}

// recordDeletes times DEL of both sets, and what that of the large one costs other clients.
func (e *experiment) recordDeletes(small, large sortedSet) error {
	smallMillis, err := e.timeBlock(one("DEL", small.key), 1)
	if err != nil {
		return err
	}
	var largeMillis float64
	others, _, err := e.withPacedWriters(func() (err error) {
		largeMillis, err = e.timeBlock(one("DEL", large.key), 1)
		rig.Sleep(e.ctx, 2*time.Second) // The nodes go on to free its space.
		return err
	})
	if err != nil {
		return err
	}
	e.record("DEL", "%.2f ms against %.2f ms; others' slowest write %.0f ms",
		largeMillis, smallMillis, others.percentile(1))
	return nil
}

// churnedSortedSet passes many members through a small set, as a scheduler does, and polls its head straight after.
func (e *experiment) churnedSortedSet() error {
	const each = 100
	rounds := e.entries / 10 / each
	churned := sortedSet{key: "churned", end: smallSetMembers}
	if _, err := e.fillSortedSet(churned); err != nil {
		return err
	}
	churn := operation(func(i int64) [][]string {
		first := smallSetMembers + i*each
		return [][]string{churned.add(first, first+each), {"ZPOPMIN", churned.key, decimal(each)}}
	})
	if _, err := churn.run(e.ctx, e.Target(), load.Plan{Connections: 1, Batch: 5, Messages: rounds}); err != nil {
		return err
	}
	churned.first += rounds * each
	churned.end += rounds * each
	fresh := sortedSet{key: "fresh", first: churned.first, end: churned.end}
	if _, err := e.fillSortedSet(fresh); err != nil {
		return err
	}
	e.record("Members that have passed through a set", "%d against none", churned.first)
	return e.recordRatios(pollsOfTheHead(), fresh, churned)
}

// recordRatios times each command on two sets, both one at a time and pipelined.
func (e *experiment) recordRatios(commands []setCommand, base, other sortedSet) error {
	for _, c := range commands {
		if err := e.recordRatio(c.name+", one at a time", c, 1, base, other); err != nil {
			return err
		}
		if err := e.recordRatio(c.name+", pipelined", c, blockCommands, base, other); err != nil {
			return err
		}
	}
	return errors.Join(e.expectCount("ZCARD "+base.key, base.end-base.first),
		e.expectCount("ZCARD "+other.key, other.end-other.first))
}

// recordRatio takes the sets in turn, so that whatever else the machine does falls on both alike.
func (e *experiment) recordRatio(name string, c setCommand, depth int, base, other sortedSet) error {
	rounds := 5
	if depth > 1 {
		rounds = 51
	}
	var millis [2][]float64
	for range rounds {
		for side, s := range []sortedSet{base, other} {
			var timed, undo [][]string
			for i := range int64(blockCommands) {
				command, undoing := c.make(s, i)
				timed = append(timed, command)
				if undoing != nil {
					undo = append(undo, undoing)
				}
			}
			took, err := e.timeBlock(timed, depth)
			if err == nil && undo != nil {
				_, err = e.timeBlock(undo, len(undo))
			}
			if err != nil {
				return err
			}
			millis[side] = append(millis[side], took)
		}
	}
	baseMicros, otherMicros := 1000*table.Median(millis[0]), 1000*table.Median(millis[1])
	e.record(name, "%.2fx: %.1f µs against %.1f µs", otherMicros/baseMicros, otherMicros, baseMicros)
	return nil
}

// timeBlock sends commands in pipelines of a given depth, and returns the mean time for one command.
func (e *experiment) timeBlock(commands [][]string, depth int) (millis float64, err error) {
	conn, err := e.Target().Dial(e.ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	err = conn.Do("PING") // The node sets up the connection before the clock starts.
	start := time.Now()
	for part := range slices.Chunk(commands, depth) {
		if err == nil {
			err = conn.Pipeline(part)
		}
	}
	return millisSince(start) / float64(len(commands)), err
}
