package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"quorill/cluster"
	"quorill/cluster/backup"
	"quorill/cluster/datadir"
)

const growthAdvice = "Start `quorill serve --dir %s`: it is the only voter of a new cluster. Then add empty nodes with `quorill member add`."

// A meter counts the bytes that are read, and stops at an interrupt.
type meter struct {
	io.ReadSeeker
	ctx   context.Context
	bytes atomic.Int64
}

func (m *meter) Read(b []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, errors.New("interrupted")
	}
	n, err := m.ReadSeeker.Read(b)
	m.bytes.Add(int64(n))
	return n, err
}

type backupResult struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	backup.Header
}

func (r backupResult) String() string {
	return fmt.Sprintf("%d keys in %.1f MB, of cluster %s at log entry %d, taken %s", r.Keys, float64(r.Bytes)/1e6, r.Cluster, r.Index, r.Taken.Format(time.RFC3339))
}

func backupCommand() *cobra.Command {
	var t target
	var r backupResult
	cmd := t.addFlags(&cobra.Command{
		Use: "backup --out FILE", Short: "Copy all data from a running cluster to a file", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkReplaceable(r.File); err != nil {
				return err
			}
			file, err := os.CreateTemp(filepath.Dir(r.File), filepath.Base(r.File)+".unfinished-*")
			if err != nil {
				return fmt.Errorf("--out: %w", err)
			}
			defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
			if err := r.fetch(cmd, &t, file); err != nil {
				return fmt.Errorf("%w\nNo backup was written", err)
			} else if err := datadir.Publish(file.Name(), r.File); err != nil {
				return err
			}
			return report(cmd, t.asJSON, r, fmt.Sprintf("Wrote %s: %s.", r.File, r))
		},
	})
	cmd.Flags().StringVar(&r.File, "out", "", "the `file` to write; it may replace an earlier backup")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return cmd
}

func checkReplaceable(path string) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	start := make([]byte, min(info.Size(), int64(len(backup.Magic))))
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err == nil {
			_, err = io.ReadFull(file, start)
			err = errors.Join(err, file.Close())
		}
		if err != nil || string(start) == backup.Magic[:len(start)] {
			return err
		}
	}
	return fmt.Errorf("%s exists, and is not a backup: choose another --out", path)
}

// fetch checks the backup as it comes.
func (r *backupResult) fetch(cmd *cobra.Command, t *target, file *os.File) error {
	var received atomic.Int64
	defer showProgress(cmd, func() string { return fmt.Sprintf("%.0f MB", float64(received.Load())/1e6) })()
	pieces, to := io.Pipe()
	fetched := make(chan error, 1)
	go func() {
		err := t.use(cmd.Context(), adminTimeout, func(c *redis.Client) error {
			for {
				piece, err := c.Do(cmd.Context(), "Q.BACKUP").Text()
				if errors.Is(err, redis.Nil) {
					return nil
				} else if err != nil {
					return err
				} else if _, err := io.WriteString(to, piece); err != nil {
					return nil // the reader has the cause
				}
				received.Add(int64(len(piece)))
			}
		})
		to.CloseWithError(err)
		fetched <- err
	}()
	header, err := backup.Read(io.TeeReader(pieces, file), nil)
	_ = pieces.Close()
	err = cmp.Or(<-fetched, err)
	r.Header, r.Bytes = header, received.Load()
	return err
}

func restoreCommand() *cobra.Command {
	var r backupResult
	var dir string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "restore --from FILE --dir DIR", Short: "Seed a new cluster from a backup", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := os.Open(r.File)
			if err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			defer func() { _ = file.Close() }()
			if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
				return fmt.Errorf("--from: %s is not a plain file; it has to be read twice", r.File)
			} else if r.Bytes = max(1, info.Size()); info.Size() == 0 {
				return fmt.Errorf("--from: %s is empty", r.File)
			}
			m := &meter{ReadSeeker: file, ctx: cmd.Context()}
			stop := showProgress(cmd, func() string {
				percent := 100 * m.bytes.Load() / r.Bytes
				return fmt.Sprintf("%d%% checked, %d%% loaded", min(100, percent), max(0, percent-100))
			})
			r.Header, err = cluster.Restore(m, dir, exit)
			if stop(); err != nil {
				return fmt.Errorf("cannot restore %s: %w\nNothing was restored", r.File, err)
			}
			return report(cmd, asJSON, r, fmt.Sprintf("Restored %s.", r), fmt.Sprintf(growthAdvice, dir))
		},
	}
	cmd.Flags().StringVar(&r.File, "from", "", "the backup's `file`")
	cmd.Flags().StringVar(&dir, "dir", defaultDir, "an empty data `directory`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("from") // the flag exists
	return cmd
}

func recoverCommand() *cobra.Command {
	var dir string
	var agreed, asJSON bool
	cmd := &cobra.Command{
		Use: "recover --dir DIR", Short: "Make a new cluster of one stopped survivor, when the majority is lost for good", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var survivor cluster.Survivor
			err := cluster.Recover(dir, func(s cluster.Survivor) error {
				if survivor = s; agreed {
					cmd.PrintErr(risks(s))
					return nil
				}
				cmd.PrintErr(risks(s), "Type yes to go on: ")
				answer := make(chan string, 1)
				go func() { line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n'); answer <- line }()
				select {
				case line := <-answer:
					if strings.TrimSpace(line) == "yes" {
						return nil
					}
				case <-cmd.Context().Done():
				}
				cmd.PrintErrln()
				return errors.New("nothing was changed; to go on without being asked, pass --yes")
			})
			if err != nil {
				return err
			}
			return report(cmd, asJSON, survivor, "Recovered. "+fmt.Sprintf(growthAdvice, dir+" --id "+survivor.Name))
		},
	}
	cmd.Flags().StringVar(&dir, "dir", defaultDir, "the survivor's data `directory`")
	cmd.Flags().BoolVar(&agreed, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func risks(s cluster.Survivor) string {
	var names []string
	for _, m := range s.Members {
		names = append(names, m.ID.Name())
	}
	return fmt.Sprintf(`%s is one of %s in cluster %s. Its log ends at entry %d, and its last write is from %s.

Recovery makes it the only voter of a new cluster:
  - Acknowledged writes that only other nodes had are LOST. If several survive, recover the one whose log ends latest.
  - Up to %d log entries that may never have been acknowledged take effect.
  - The other nodes can never rejoin with their data. If a majority of them can run again, start those instead:
    left running, they would be a second cluster.

`, s.Name, strings.Join(names, ", "), s.Cluster, s.LastIndex, s.LastWrite.Format(time.RFC3339), s.Doubtful)
}
