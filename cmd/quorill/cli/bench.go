package cli

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/quorill/load"
)

// These limit the flags of bench. A batch is sent whole before any reply is read, so it must fit a server's buffers.
const (
	maxBenchConnections = 10_000
	maxBatch            = 100_000
	maxBatchBytes       = 64 << 20
)

type benchOptions struct {
	target target
	server load.Target
	plan   load.Plan
}

func benchCommand() *cobra.Command {
	var o benchOptions
	cmd := o.target.addFlags(&cobra.Command{
		Use: "bench [append|cycle|list|latency]", Short: "Measure Quorill, Redis or any other RESP server",
		Long: `Measure Quorill, Redis or any other RESP server, with random payloads on keys that it deletes afterwards.

  append   XADD (the default)
  cycle    XADD, XREADGROUP and XACK
  list     LPUSH and RPOP
  latency  XADD at a fixed rate, and as many blocked group readers: the time from sending to receipt`,
		Example: "  quorill bench --addr 127.0.0.1:7001 --batch 32\n" +
			"  quorill bench latency --addr 127.0.0.1:7001 --connections 4 --rate 200",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{load.Append, load.Cycle, load.List, load.Latency},
		RunE:      o.run,
	})
	f := cmd.Flags()
	f.IntVar(&o.plan.Connections, "connections", 50, "how many `clients`")
	f.IntVar(&o.plan.Batch, "batch", 1, "`messages` in each round trip, as a pipeline")
	f.IntVar(&o.plan.PayloadBytes, "payload-bytes", 100, "the size of a message, in `bytes`")
	f.IntVar(&o.plan.Rate, "rate", 500, "`messages` a second, for latency")
	f.DurationVar(&o.plan.Duration, "duration", 10*time.Second, "how long")
	f.IntVar(&o.server.MaxLen, "maxlen", 0, "trim the stream to about this `length` with each append")
	f.BoolVar(&o.server.WaitAOF, "waitaof", false, "send WAITAOF 1 1 0 after each batch, to make Redis durable")
	return cmd
}

func (o *benchOptions) run(cmd *cobra.Command, args []string) error {
	o.plan.Workload = load.Append
	if len(args) > 0 {
		o.plan.Workload = args[0]
	}
	if err := errors.Join(checkAddr("--addr", o.target.addr), checkPlan(o.plan, o.server.MaxLen)); err != nil {
		return err
	}
	if o.plan.Workload != load.Latency {
		if cmd.Flags().Changed("rate") {
			return errors.New("--rate is for the latency workload; the others go as fast as they can")
		}
		o.plan.Rate = 0
	}

	// A closed terminal or pipe must end the run in an orderly way, or its keys would be left behind.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	options, err := o.target.options()
	if err != nil {
		return err
	}
	o.server.Addr = o.target.addr
	o.server.User = options.Username
	o.server.Password = options.Password
	o.server.TLS = options.TLSConfig
	var messagesBefore int64
	o.plan.Progress = func(elapsed time.Duration, messages int64) {
		cmd.PrintErrf("%4.0f s  %9d messages  %8d/s\n", elapsed.Seconds(), messages, messages-messagesBefore)
		messagesBefore = messages
	}

	result, err := o.server.Run(ctx, o.plan)
	if err != nil {
		return err
	}
	if result.Messages == 0 {
		return errors.New("no message went through: give it a longer --duration")
	}
	if err := printResult(cmd, o.target.asJSON, benchResult{o.server, result}, resultRows(result)...); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("interrupted; the figures are for the time until then")
	}
	return nil
}

// A benchResult is what bench prints as JSON.
type benchResult struct {
	load.Target
	load.Result
}

func checkPlan(p load.Plan, maxLen int) error {
	switch {
	case p.Connections < 1 || p.Connections > maxBenchConnections:
		return fmt.Errorf("--connections must be from 1 to %d", maxBenchConnections)
	case p.Batch < 1 || p.Batch > maxBatch:
		return fmt.Errorf("--batch must be from 1 to %d", maxBatch)
	case p.PayloadBytes < load.StampBytes || p.PayloadBytes > maxBatchBytes/p.Batch:
		return fmt.Errorf("--payload-bytes must be at least %d, and a batch at most %d MiB",
			load.StampBytes, maxBatchBytes>>20)
	case p.Rate < 1, p.Duration <= 0, maxLen < 0:
		return errors.New("--rate and --duration must be above zero, and --maxlen not below")
	case (p.Workload == load.List || p.Workload == load.Latency) && maxLen > 0:
		return errors.New("--maxlen is for the append and cycle workloads")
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
		rows = append(rows,
			fmt.Sprintf("%s\t%.2f ms\t%.2f ms\t%.2f ms\t%.2f ms",
				t.Step, t.P50Millis, t.P99Millis, t.P999Millis, t.MaxMillis))
	}
	if r.Unsent > 0 {
		rows = append(rows,
			fmt.Sprintf("\nIt fell behind the rate of %d a second: %d messages were due and never sent.",
				r.Rate, r.Unsent))
	}
	return rows
}
