package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Immutable reports whether a checkpoint's file is never written again, so that
// checkpoints and the working state may share it by a hard link.
func Immutable(name string) bool { return filepath.Ext(name) == ".sst" }

// VerifyFile checks the checksum of every block in an Immutable file, and closes it.
func VerifyFile(f *os.File) error {
	readable, err := sstable.NewSimpleReadable(tableFile{f})
	if err != nil {
		return err
	}
	table, err := sstable.NewReader(context.Background(), readable, pebbleOptions().MakeReaderOptions())
	if err != nil {
		return err
	}
	return errors.Join(table.ValidateBlockChecksums(), table.Close())
}

type tableFile struct{ *os.File }

func (f tableFile) Stat() (vfs.FileInfo, error) { return vfs.Default.Stat(f.Name()) }

// A strictFS makes a failed read of a table fatal, and names the file. To Pebble a
// table that was cut short is a bare EOF, on which a compaction retries for ever.
type strictFS struct {
	vfs.FS
	fatal func(error)
}

func (fs strictFS) Open(path string, options ...vfs.OpenOption) (vfs.File, error) {
	f, err := fs.FS.Open(path, options...)
	if err != nil || !Immutable(path) {
		return f, err
	}
	return strictFile{f, path, fs.fatal}, nil
}

func (fs strictFS) Unwrap() vfs.FS { return fs.FS }

type strictFile struct {
	vfs.File
	path  string
	fatal func(error)
}

func (f strictFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(b, offset)
	if n < len(b) {
		err = fmt.Errorf("%s is cut short or unreadable at byte %d: %w", f.path, offset+int64(n), err)
		f.fatal(&Fault{err})
	}
	return n, err
}
