package main

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

// A batch is sent whole before any reply is read, so it must fit a server's buffers.
const maxBenchConnections, maxBatch, maxBatchBytes = 10_000, 100_000, 64 << 20

func benchCommand() *cobra.Command {
	var t target
	var server load.Target
	var plan load.Plan
	cmd := t.addFlags(&cobra.Command{
		Use: "bench [append|cycle|list|latency]", Short: "Measure Quorill, Redis or any other RESP server",
		Long: `Measure Quorill, Redis or any other RESP server, with random payloads on keys that it deletes afterwards.

  append   XADD (the default)
  cycle    XADD, XREADGROUP and XACK
  list     LPUSH and RPOP
  latency  XADD at a fixed rate, and as many blocked group readers: the time from sending to receipt`,
		Example:   "  quorill bench --addr 127.0.0.1:7001 --batch 32\n  quorill bench latency --addr 127.0.0.1:7001 --connections 4 --rate 200",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{load.Append, load.Cycle, load.List, load.Latency},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			plan.Workload, server.Addr = append(args, load.Append)[0], t.addr
			if err = errors.Join(checkAddr("--addr", t.addr), checkPlan(&plan, server.MaxLen)); err != nil {
				return err
			}
			if cmd.Flags().Changed("rate") && plan.Rate == 0 {
				return errors.New("--rate is for the latency workload; the others go as fast as they can")
			}
			// A closed terminal or pipe must not leave the keys behind.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			options, err := t.options()
			if err != nil {
				return err
			}
			server.User, server.Password, server.TLS = options.Username, options.Password, options.TLSConfig
			before := int64(0)
			plan.Progress = func(elapsed time.Duration, messages int64) {
				cmd.PrintErrf("%4.0f s  %9d messages  %8d/s\n", elapsed.Seconds(), messages, messages-before)
				before = messages
			}
			result, err := server.Run(ctx, plan)
			switch {
			case err != nil:
			case result.Messages == 0:
				err = errors.New("no message went through: give it a longer --duration")
			default:
				err = report(cmd, t.asJSON, struct {
					load.Target
					load.Result
				}{server, result}, resultRows(result)...)
			}
			if err == nil && ctx.Err() != nil {
				err = errors.New("interrupted; the figures are for the time until then")
			}
			return err
		},
	})
	f := cmd.Flags()
	f.IntVar(&plan.Connections, "connections", 50, "how many `clients`")
	f.IntVar(&plan.Batch, "batch", 1, "`messages` in each round trip, as a pipeline")
	f.IntVar(&plan.PayloadBytes, "payload-bytes", 100, "the size of a message, in `bytes`")
	f.IntVar(&plan.Rate, "rate", 500, "`messages` a second, for latency")
	f.DurationVar(&plan.Duration, "duration", 10*time.Second, "how long")
	f.IntVar(&server.MaxLen, "maxlen", 0, "trim the stream to about this `length` with each append")
	f.BoolVar(&server.WaitAOF, "waitaof", false, "send WAITAOF 1 1 0 after each batch, to make Redis durable")
	return cmd
}

func checkPlan(p *load.Plan, maxLen int) error {
	switch {
	case p.Connections < 1 || p.Connections > maxBenchConnections:
		return fmt.Errorf("--connections must be from 1 to %d", maxBenchConnections)
	case p.Batch < 1 || p.Batch > maxBatch:
		return fmt.Errorf("--batch must be from 1 to %d", maxBatch)
	case p.PayloadBytes < load.StampBytes || p.PayloadBytes > maxBatchBytes/p.Batch:
		return fmt.Errorf("--payload-bytes must be at least %d, and a batch at most %d MiB", load.StampBytes, maxBatchBytes>>20)
	case p.Rate < 1, p.Duration <= 0, maxLen < 0:
		return errors.New("--rate and --duration must be above zero, and --maxlen not below")
	case (p.Workload == load.List || p.Workload == load.Latency) && maxLen > 0:
		return errors.New("--maxlen is for the append and cycle workloads")
	case p.Workload != load.Latency:
		p.Rate = 0
	}
	return nil
}

func resultRows(r load.Result) []string {
	rows := []string{
		fmt.Sprintf("%s: %.0f messages a second (%d in %.1f s; %d connections, batches of %d, %d bytes)\n",
			r.Workload, r.PerSecond, r.Messages, r.Seconds, r.Connections, r.Batch, r.PayloadBytes),
		"STEP\tMEDIAN\t99%\t99.9%\tMAX",
	}
	for _, t := range r.Timings {
		rows = append(rows, fmt.Sprintf("%s\t%.2f ms\t%.2f ms\t%.2f ms\t%.2f ms", t.Step, t.P50Millis, t.P99Millis, t.P999Millis, t.MaxMillis))
	}
	if r.Unsent > 0 {
		rows = append(rows, fmt.Sprintf("\nIt fell behind the rate of %d a second: %d messages were due and never sent.", r.Rate, r.Unsent))
	}
	return rows
}
