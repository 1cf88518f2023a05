package cli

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

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/mattn/go-isatty"
	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"quorill/cluster/backup"
	"quorill/cluster/datadir"
)

// standardStream is the file name that stands for standard input or output.
const standardStream = "-"

// A backupResult describes a backup file that was written or restored.
type backupResult struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
	backup.Header
}

func (r backupResult) String() string {
	return fmt.Sprintf("%s in %s, of cluster %s at log entry %d, taken %s",
		english.Plural(int(r.Keys), "key", ""), humanize.Bytes(uint64(r.Bytes)), r.Cluster, r.Index, r.Taken.Format(time.RFC3339))
}

func backupCommand() *cobra.Command {
	var t target
	var path string
	cmd := t.addFlags(&cobra.Command{
		Use: "backup --out FILE", Short: "Copy all data from a running cluster to a file", Args: cobra.NoArgs,
		Example: "  quorill backup --out quorill.backup\n  quorill backup --out - | gzip > quorill.backup.gz",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if path == standardStream {
				return backUpToStandardOutput(cmd, &t)
			}
			return backUpToFile(cmd, &t, path)
		},
	})
	cmd.Flags().StringVar(&path, "out", "",
		"the `file` to write, or - for standard output; it may replace an earlier backup of the same cluster")
	_ = cmd.MarkFlagRequired("out") // This fails only for a flag that does not exist.
	return cmd
}

// backUpToStandardOutput cannot take back what it has written, so only the exit status tells of a failure.
func backUpToStandardOutput(cmd *cobra.Command, t *target) error {
	out := cmd.OutOrStdout()
	if file, isFile := out.(*os.File); isFile && isatty.IsTerminal(file.Fd()) {
		return errors.New("a backup is not text: send standard output to a pipe or a file")
	}
	header, sizeBytes, err := downloadBackup(cmd, t, out)
	if err != nil {
		return fmt.Errorf("%w\nThe output is not a whole backup", err)
	}
	result := backupResult{File: standardStream, Bytes: sizeBytes, Header: header}
	cmd.SetOut(cmd.ErrOrStderr()) // Nothing may follow the backup.
	return printResult(cmd, t.asJSON, result, fmt.Sprintf("Wrote %s.", result))
}

// backUpToFile downloads into a temporary file and then renames it, so that a failure leaves an earlier backup intact.
func backUpToFile(cmd *cobra.Command, t *target, path string) error {
	earlierCluster, err := clusterIn(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".unfinished-*")
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	defer func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}()
	header, sizeBytes, err := downloadBackup(cmd, t, file)
	if err != nil {
		return fmt.Errorf("%w\nNo backup was written", err)
	}
	if earlierCluster != "" && earlierCluster != header.Cluster {
		return fmt.Errorf("%s is a backup of another cluster, %s, and may be its last: "+
			"move it, or choose another --out", path, earlierCluster)
	}
	if err := datadir.Publish(file.Name(), path); err != nil {
		return err
	}
	result := backupResult{File: path, Bytes: sizeBytes, Header: header}
	return printResult(cmd, t.asJSON, result, fmt.Sprintf("Wrote %s: %s.", path, result))
}

// clusterIn returns the cluster whose backup is at path, or "" if nothing is there.
func clusterIn(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.Mode().IsRegular():
		return "", errors.New("--out must name a plain file, or be - for standard output")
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

// downloadBackup writes a backup to out, and checks its format and checksum as it arrives.
func downloadBackup(cmd *cobra.Command, t *target, out io.Writer) (header backup.Header, sizeBytes int64, err error) {
	var receivedBytes atomic.Int64
	stopProgress := showProgress(cmd, func() string {
		return fmt.Sprintf("%.0f MB", float64(receivedBytes.Load())/1e6)
	})
	defer stopProgress()

	reader, writer := io.Pipe()
	downloadErr := make(chan error, 1)
	go func() {
		err := t.withClient(cmd.Context(), adminTimeout, func(c *redis.Client) error {
			return copyBackupPieces(cmd.Context(), c, writer, &receivedBytes)
		})
		writer.CloseWithError(err)
		downloadErr <- err
	}()
	header, err = backup.Read(io.TeeReader(reader, out), nil)
	_ = reader.Close()
	err = cmp.Or(<-downloadErr, err)
	return header, receivedBytes.Load(), err
}

// copyBackupPieces asks for one piece of the backup after another, until the node has no more.
func copyBackupPieces(ctx context.Context, c *redis.Client, to *io.PipeWriter, receivedBytes *atomic.Int64) error {
	for {
		piece, err := c.Do(ctx, "Q.BACKUP").Text()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := io.WriteString(to, piece); err != nil {
			return nil // The pipe's reader has stopped, and reports why.
		}
		receivedBytes.Add(int64(len(piece)))
	}
}
