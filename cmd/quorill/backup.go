package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"quorill/cluster"
	"quorill/cluster/backup"
	"quorill/cluster/datadir"
)

const growthAdvice = "Start `quorill serve --dir %s`, with its other flags: it is the only voter of a new cluster.\n" +
	"To grow that, give every node the same --peers and --secret-file, start the others empty, and add them with `quorill member add`."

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
			earlier, err := clusterIn(r.File)
			if err != nil {
				return err
			}
			file, err := os.CreateTemp(filepath.Dir(r.File), filepath.Base(r.File)+".unfinished-*")
			if err != nil {
				return fmt.Errorf("--out: %w", err)
			}
			defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
			if err := r.fetch(cmd, &t, file); err != nil {
				return fmt.Errorf("%w\nNo backup was written", err)
			} else if earlier != "" && earlier != r.Cluster {
				return fmt.Errorf("%s is a backup of another cluster, %s, and may be its last: move it, or choose another --out", r.File, earlier)
			}
			if err := datadir.Publish(file.Name(), r.File); err != nil {
				return err
			}
			return report(cmd, t.asJSON, r, fmt.Sprintf("Wrote %s: %s.", r.File, r))
		},
	})
	cmd.Flags().StringVar(&r.File, "out", "", "the `file` to write; it may replace an earlier backup of the same cluster")
	_ = cmd.MarkFlagRequired("out") // the flag exists
	return cmd
}

// clusterIn returns the cluster whose backup is at path, or "" if nothing is there.
func clusterIn(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case path == "-" || err == nil && !info.Mode().IsRegular():
		return "", errors.New("--out must name a plain file")
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0:
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--out: %w", err)
	}
	defer func() { _ = file.Close() }()
	header, err := backup.ReadHeader(file)
	if err != nil {
		return "", fmt.Errorf("%s exists, and is not a backup that this build knows: choose another --out", path)
	}
	return header.Cluster, nil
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
