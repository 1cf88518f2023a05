package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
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

// A tableFile lets Pebble read a table that is already open, through readBlock.
type tableFile struct{ *os.File }

func (f tableFile) ReadAt(b []byte, offset int64) (int, error) { return readBlock(f.File, b, offset) }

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
	n, err := readBlock(f.File, b, offset)
	if err != nil {
		err = fmt.Errorf("%s is damaged: %w", f.path, err)
		f.fatal(&Fault{err})
	}
	return n, err
}

// Given a bad checksum, Pebble tries 327,680 single bit flips before it reports it. On a large
// block that takes minutes, in which a leader would apply nothing. So reads above this size, each of
// which is one block of a local table, are checked here first.
const largeBlockBytes = 24 << 10

func readBlock(table io.ReaderAt, b []byte, offset int64) (int, error) {
	n, err := table.ReadAt(b, offset)
	if n < len(b) {
		return n, fmt.Errorf("it is cut short or unreadable at byte %d: %w", offset+int64(n), err)
	}
	if len(b) > largeBlockBytes {
		// A block ends with its CRC-32C, masked as in LevelDB.
		end := len(b) - crc32.Size
		crc := crc32.Checksum(b[:end], crc32.MakeTable(crc32.Castagnoli))
		if bits.RotateLeft32(crc, 17)+0xa282ead8 != binary.LittleEndian.Uint32(b[end:]) {
			return 0, fmt.Errorf("checksum mismatch in the block at byte %d", offset)
		}
	}
	return len(b), nil
}
