package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"

	"quorill/cluster"
)

// growthAdvice is printed by restore and recover, which both leave a cluster of one node.
const growthAdvice = "Start `quorill serve --dir %s`, with its other flags: it is the only voter of a new cluster.\n" +
	"To grow that, give every node the same --peers and --secret-file, start the others empty, " +
	"and add them with `quorill member add`."

type restoreOptions struct {
	path   string
	dir    string
	asJSON bool
}

func restoreCommand(fatal func(error)) *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use: "restore --from FILE --dir DIR", Short: "Seed a new cluster from a backup", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd, fatal) },
	}
	cmd.Flags().StringVar(&o.path, "from", "", "the backup's `file`")
	cmd.Flags().StringVar(&o.dir, "dir", defaultDir, "an empty data `directory`")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagRequired("from") // This fails only for a flag that does not exist.
	return cmd
}

func (o *restoreOptions) run(cmd *cobra.Command, fatal func(error)) error {
	if o.path == standardStream {
		return errors.New("--from: a backup is checked before it is loaded, so it has to be read twice: save it to a file")
	}
	file, err := os.Open(o.path)
	if err != nil {
		return fmt.Errorf("--from: %w", err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("--from: %s is not a plain file; it has to be read twice", o.path)
	}
	if info.Size() == 0 {
		return fmt.Errorf("--from: %s is empty", o.path)
	}

	reader := &progressReader{ReadSeeker: file, ctx: cmd.Context()}
	stopProgress := showProgress(cmd, func() string {
		// The file is read once to check it and once to load it, so this rises to 200.
		percent := 100 * reader.bytes.Load() / info.Size()
		return fmt.Sprintf("%d%% checked, %d%% loaded", min(100, percent), max(0, percent-100))
	})
	header, err := cluster.Restore(reader, o.dir, fatal)
	stopProgress()
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w\nNothing was restored", o.path, err)
	}
	result := backupResult{File: o.path, Bytes: info.Size(), Header: header}
	return printResult(cmd, o.asJSON, result, fmt.Sprintf("Restored %s.", result), fmt.Sprintf(growthAdvice, o.dir))
}

// A progressReader counts the bytes that are read through it, and fails once its context has ended.
type progressReader struct {
	io.ReadSeeker
	ctx   context.Context
	bytes atomic.Int64
}

func (r *progressReader) Read(b []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, errInterrupted
	}
	n, err := r.ReadSeeker.Read(b)
	r.bytes.Add(int64(n))
	return n, err
}
