package cli

import (
	"errors"
	"fmt"
	"os/signal"
	"runtime"
	"slices"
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
	target  target
	server  load.Target
	plan    load.Plan
	threads int
}

func benchCommand() *cobra.Command {
	var o benchOptions
	cmd := o.target.addFlags(&cobra.Command{
		Use: "bench [WORKLOAD]", Short: "Measure Quorill, Redis or any other RESP server",
		Long: `Measure Quorill, Redis or any other RESP server, with random payloads on keys that it deletes afterwards.

  append   XADD (the default)
  cycle    XADD, XREADGROUP and XACK
  list     LPUSH and RPOP
  latency  XADD at a fixed rate, and as many blocked group readers: the time from sending to receipt
  set      SET of new keys
  get      GET of keys that it has set before
  publish  PUBLISH to subscribers: the rate, and the time from sending to receipt`,
		Example: "  quorill bench --addr 127.0.0.1:7001 --batch 32\n" +
			"  quorill bench latency --addr 127.0.0.1:7001 --connections 4 --rate 200",
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: load.Workloads(),
		RunE:      o.run,
	})
	f := cmd.Flags()
	f.IntVar(&o.plan.Connections, "connections", 50, "how many `clients`")
	f.IntVar(&o.plan.Batch, "batch", 1, "`messages` in each round trip, as a pipeline")
	addSizeFlag(f, &o.plan.PayloadBytes, "payload-bytes", 100, "the `size` of a message, in bytes or like 4KiB")
	f.IntVar(&o.plan.Rate, "rate", 500, "`messages` a second, for latency; publish keeps to it only if it is given")
	f.IntVar(&o.plan.Subscribers, "subscribers", 1, "how many `clients` subscribe, for publish")
	f.IntVar(&o.server.Keys, "keys", 0, "spread append or get over so many `keys`, at random")
	f.BoolVar(&o.server.Keep, "keep", false, "do not delete the keys afterwards")
	f.IntVar(&o.threads, "threads", load.DefaultThreads(), "how many `cores` the clients may use")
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
	if err := o.check(cmd); err != nil {
		return err
	}
	if o.plan.Workload != load.Latency && !cmd.Flags().Changed("rate") {
		o.plan.Rate = 0
	}
	if o.plan.Workload != load.Publish {
		o.plan.Subscribers = 0
	}
	runtime.GOMAXPROCS(o.threads)

	// A closed terminal or pipe must end the run in an orderly way, or its keys would be left behind.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	options, err := o.target.options(ctx)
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

func (o *benchOptions) check(cmd *cobra.Command) error {
	p := o.plan
	misplaced := func(flag string, workloads ...string) bool {
		return cmd.Flags().Changed(flag) && !slices.Contains(workloads, p.Workload)
	}
	switch {
	case p.Connections < 1 || p.Connections > maxBenchConnections:
		return fmt.Errorf("--connections must be from 1 to %d", maxBenchConnections)
	case p.Batch < 1 || p.Batch > maxBatch:
		return fmt.Errorf("--batch must be from 1 to %d", maxBatch)
	case p.PayloadBytes < load.StampBytes || p.PayloadBytes > maxBatchBytes/p.Batch:
		return fmt.Errorf("--payload-bytes must be at least %d, and a batch at most %d MiB",
			load.StampBytes, maxBatchBytes>>20)
	case p.Subscribers < 0 || p.Subscribers > maxBenchConnections:
		return fmt.Errorf("--subscribers must be from 0 to %d", maxBenchConnections)
	case p.Rate < 1, p.Duration <= 0, o.threads < 1, o.server.MaxLen < 0, o.server.Keys < 0:
		return errors.New("--rate, --duration and --threads must be above zero, and --maxlen and --keys not below")
	case misplaced("rate", load.Latency, load.Publish):
		return errors.New("--rate is for the latency and publish workloads; the others go as fast as they can")
	case misplaced("maxlen", load.Append, load.Cycle):
		return errors.New("--maxlen is for the append and cycle workloads")
	case misplaced("keys", load.Append, load.Get):
		return errors.New("--keys is for the append and get workloads")
	case misplaced("subscribers", load.Publish):
		return errors.New("--subscribers is for the publish workload")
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
