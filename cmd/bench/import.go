package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"quorill/cmd/bench/system"
)

// An importSource is one kind of data to import. Its operation makes one small key.
type importSource struct {
	name   string
	addKey operation
}

func importSources() []importSource {
	return []importSource{
		{"job hashes", func(n int64) [][]string { return one(jobHash(n)...) }},
		{"strings that expire", func(n int64) [][]string {
			return one("SET", "result:"+decimal(n), randomText(n, payloadBytes), "EX", "86400")
		}},
		{"five types", func(n int64) [][]string {
			key, a, b := "key:"+decimal(n), randomText(n, 20), randomText(-n-1, 20)
			return one([][]string{
				jobHash(n), {"SET", key, a}, {"RPUSH", key, a, b}, {"SADD", key, a, b},
				{"ZADD", key, decimal(startMillis + n), a, "0.1", b},
			}[n%5]...)
		}},
	}
}

func importCommand() *cobra.Command {
	var keys int64
	var only string
	var throughFollower bool
	cmd := &cobra.Command{
		Use: "import", Short: "Measure how fast small keys are imported from Redis (Linux)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if keys < 1 {
				return errors.New("--keys must be at least 1")
			}
			var results resultTable
			for _, source := range importSources() {
				if !strings.Contains(source.name, only) {
					continue
				}
				results.record("Keys", "%d, %s", keys, source.name)
				err := system.Redis{}.WithMaster(cmd.Context(), options, func(from *system.Master) error {
					if _, err := source.addKey.fill(cmd.Context(), from.Target(), keys); err != nil {
						return err
					}
					return results.measure(cmd.Context(), keys, func(e *experiment) error {
						to := e.Leader
						if throughFollower {
							to = e.Follower
						}
						return e.imports("import", "--json", "--from", from.URL(), "--addr", to.Addr)
					})
				})
				if err != nil {
					return err
				}
			}
			results.print()
			return nil
		},
	}
	cmd.Flags().Int64Var(&keys, "keys", 500_000, "how many keys each source has")
	cmd.Flags().StringVar(&only, "only", "", "import only the sources whose name has this `text`")
	cmd.Flags().BoolVar(&throughFollower, "follower", false, "import through a follower, and not the leader")
	return cmd
}

// imports measures a dry run, an import, and a second import that finds every key already there.
func (e *experiment) imports(args ...string) error {
	if err := e.recordImport("Dry run", e.entries, slices.Concat(args, []string{"--dry-run"})); err != nil {
		return err
	}
	if err := e.recordImport("Import, with its comparison (the target is 20,000)", e.entries, args); err != nil {
		return err
	}
	return errors.Join(e.expectCount("DBSIZE", e.entries), e.recordImport("Run again", 0, args))
}

// recordImport times the whole of one `quorill import`.
func (e *experiment) recordImport(name string, wantCopied int64, args []string) error {
	cmd := exec.CommandContext(e.ctx, program, args...)
	var findings strings.Builder
	cmd.Stderr = &findings
	nodesBefore := e.Processes().CPUTime()
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)
	var result struct{ Copied int64 }
	if err == nil {
		err = json.Unmarshal(out, &result)
	}
	if err == nil && result.Copied != wantCopied {
		err = fmt.Errorf("it copied %d keys, and not %d", result.Copied, wantCopied)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%.2000s", name, err, findings.String())
	}
	microsPerKey := func(d time.Duration) int64 { return d.Microseconds() / e.entries }
	state := cmd.ProcessState
	e.record(name, "%.0f keys a second", float64(e.entries)/took.Seconds())
	short, _, _ := strings.Cut(name, ",")
	e.record(short+": CPU for a key, in the importer and the nodes", "%d µs and %d µs",
		microsPerKey(state.UserTime()+state.SystemTime()), microsPerKey(e.Processes().CPUTime()-nodesBefore))
	if usage, ok := state.SysUsage().(*syscall.Rusage); ok {
		e.record(short+": the importer's peak memory", "%.0f MB", float64(usage.Maxrss)*1024/megabyte)
	}
	return nil
}
