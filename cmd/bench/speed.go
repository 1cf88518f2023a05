package main

import (
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/speed"
	"quorill/cmd/quorill/load"
)

func speedCommand() *cobra.Command {
	var config speed.Config
	var threads int
	cmd := &cobra.Command{
		Use: "speed", Short: "Run Quorill and other systems in turn, and print medians, ratios and targets (Linux)",
		Long: "Run Quorill and other systems in turn, and print medians, ratios and targets as Markdown.\n\n" +
			"Contenders: " + strings.Join(speed.ContenderIDs(), ", ") + "\n\n" +
			"Loads: " + strings.Join(speed.LoadIDs(), ", "),
		Example: "  bench speed --loads 'append-*,cycle' --contenders quorill,nats --rounds 5",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.Rounds < 1 || config.Duration <= 0 || threads < 1 {
				return errors.New("--rounds, --duration and --threads must be above zero")
			}
			runtime.GOMAXPROCS(threads)
			config.Options = options
			config.Program = program
			config.Progress = cmd.ErrOrStderr()
			tables, err := speed.Compare(cmd.Context(), config)
			printLine("\n%s", tables)
			return err
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&config.Loads, "loads", []string{"*"}, "the loads to run, as `patterns`")
	f.StringSliceVar(&config.Contenders, "contenders", []string{"*"}, "the contenders to run, as `patterns`")
	f.IntVar(&config.Rounds, "rounds", 3, "how many times each contender runs")
	f.DurationVar(&config.Duration, "duration", 2*time.Second, "how long each measurement takes")
	f.BoolVar(&config.ReleaseEverywhere, "release-everywhere", false,
		"run the last release on all loads, and not only where a target refers to it")
	f.BoolVar(&config.Spread, "spread", false, "show the lowest and the highest round beside each median")
	f.IntVar(&threads, "threads", load.DefaultThreads(), "how many `cores` the clients may use")
	return cmd
}
