package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/system"
	"quorill/cmd/bench/table"
	"quorill/cmd/quorill/load"
)

// A respServer is a running Quorill or Redis.
type respServer interface {
	system.Running
	Target() load.Target
}

// A typeRun times each feature at a small and a large size.
type typeRun struct {
	small, large int64
	only         string
	plan         load.Plan
	// rows holds the names of the operations in order, and rates their results.
	rows  []string
	rates map[typeCell][]float64
}

type typeCell struct {
	row     string
	size    int64
	isRedis bool
}

func typesCommand() *cobra.Command {
	r := typeRun{rates: map[typeCell][]float64{}}
	var rounds int
	var withRedis bool
	cmd := &cobra.Command{
		Use:   "types",
		Short: "Time each type, transactions, scripts, policies, backups and the console, at a small and a large size",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if min(rounds, r.plan.Connections, r.plan.Batch) < 1 || min(r.small, r.large) < 1 || r.plan.Duration <= 0 {
				return errors.New("the numbers must be above zero")
			}
			ctx := cmd.Context()
			for round := 0; round < rounds && err == nil; round++ {
				err = system.Quorill{Program: program}.WithCluster(ctx, options, func(c *system.Cluster) error {
					return r.measureAll(ctx, c, false)
				})
				if err == nil && withRedis {
					err = system.Redis{Durable: true}.WithMaster(ctx, options, func(m *system.Master) error {
						return r.measureAll(ctx, m, true)
					})
				}
			}
			var tasks resultTable
			if err == nil && strings.Contains(operatorTasks, r.only) {
				err = tasks.timeOperatorTasks(ctx, r.small, r.large)
			}
			r.print(withRedis)
			tasks.print()
			return err
		},
	}
	f := cmd.Flags()
	f.Int64Var(&r.small, "small", 1000, "the `elements` or keys of the small size")
	f.Int64Var(&r.large, "large", 300_000, "the `elements` or keys of the large size")
	f.IntVar(&rounds, "rounds", 1, "how many times each operation is measured")
	f.DurationVar(&r.plan.Duration, "duration", 500*time.Millisecond, "how long each measurement takes")
	f.IntVar(&r.plan.Connections, "connections", 50, "how many `clients`")
	f.IntVar(&r.plan.Batch, "batch", 4, "`operations` in each round trip, as a pipeline")
	f.BoolVar(&withRedis, "redis", true, "compare with a durable Redis")
	f.StringVar(&r.only, "only", "", "run only the rows whose name has this `text`, or only \""+operatorTasks+"\"")
	return cmd
}

func (f feature) rowName(use featureUse) string { return f.name + ": " + use.name }

// measureAll runs each chosen operation once at each size.
func (r *typeRun) measureAll(ctx context.Context, server respServer, isRedis bool) error {
	for _, size := range []int64{r.small, r.large} {
		for _, f := range dataSize(size).features() {
			f.uses = slices.DeleteFunc(f.uses, func(use featureUse) bool {
				return !strings.Contains(f.rowName(use), r.only)
			})
			if len(f.uses) == 0 || f.onlyQuorill && isRedis {
				continue
			}
			if err := r.measure(ctx, server, f, typeCell{size: size, isRedis: isRedis}); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
		}
	}
	return nil
}

// create stores a feature's data.
func (f feature) create(ctx context.Context, target load.Target, size int64) error {
	if f.setup != nil {
		if _, err := operation(func(int64) [][]string { return f.setup }).fill(ctx, target, 1); err != nil {
			return err
		}
	}
	_, err := f.store.fill(ctx, target, size)
	return err
}

func (r *typeRun) measure(ctx context.Context, server respServer, f feature, cell typeCell) error {
	if err := f.create(ctx, server.Target(), cell.size); err != nil {
		return err
	}
	for _, use := range f.uses {
		target := server.Target()
		target.WaitAOF = target.WaitAOF && use.isWrite
		server.Processes().Settle(ctx)
		result, err := use.operation.run(ctx, target, r.plan)
		if err != nil {
			return fmt.Errorf("%s: %w", use.name, err)
		}
		cell.row = f.rowName(use)
		printLine("%-56s %8d %8.0f/s", cell.row, cell.size, result.PerSecond)
		if !slices.Contains(r.rows, cell.row) {
			r.rows = append(r.rows, cell.row)
		}
		r.rates[cell] = append(r.rates[cell], result.PerSecond)
	}
	return server.Clear(ctx)
}

func (r *typeRun) print(withRedis bool) {
	if r.rows == nil {
		return
	}
	count := func(n int64) string { return table.Number("%.0f", float64(n)) }
	rows := [][]string{{"Operations a second", "Of " + count(r.small), "Of " + count(r.large), "Large against small"}}
	if withRedis {
		rows[0] = append(rows[0], "Small against Redis", "Large against Redis")
	}
	for _, name := range r.rows {
		rate := func(size int64, isRedis bool) float64 { return table.Median(r.rates[typeCell{name, size, isRedis}]) }
		small := rate(r.small, false)
		large := rate(r.large, false)
		row := []string{name, table.Number("%.0f", small), table.Number("%.0f", large), table.Number("%.2fx", large/small)}
		if withRedis {
			row = append(row,
				table.Number("%.2fx", small/rate(r.small, true)), table.Number("%.2fx", large/rate(r.large, true)))
		}
		rows = append(rows, row)
	}
	printLine("\n%s", table.Markdown(rows))
}
