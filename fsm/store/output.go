package store

import (
	"bufio"
	"cmp"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// outputBufferBytes is how much goes to the kernel at a time. Pebble's own buffer has 4 KiB.
const outputBufferBytes = 256 << 10

// A FileSum is the size and the CRC-32C of a file, as it was written.
type FileSum struct {
	Bytes int64
	CRC   uint32
}

// blobRewrite is the category of the file that Pebble writes when it rewrites a blob file.
const blobRewrite vfs.DiskWriteCategory = "pebble-blob-file-rewrite"

// An outputFS sums each Immutable file while Pebble writes it, so that a snapshot need not read it again.
//
// It also keeps a blob file's errors from Pebble 2.1.7, which panics at one in the last write or the sync. A flush
// or a compaction finishes a table after its blob file, so the error is reported there. A rewrite has no table. It
// is refused unless the disk has room, and an error after that is fatal.
type outputFS struct {
	vfs.FS
	// halt reports a fatal error, and does not return.
	halt    func(error)
	buffers sync.Pool
	// rewriteBytes is the size of the blob file whose rewrite has last begun.
	rewriteBytes atomic.Uint64

	mu sync.Mutex
	// sums has the finished files, by path.
	sums map[string]FileSum
	// lastBlobFailure is replaced at each failure of a blob file.
	lastBlobFailure atomic.Pointer[error]
}

func newOutputFS(base vfs.FS, halt func(error)) *outputFS {
	fs := &outputFS{FS: base, halt: halt, sums: map[string]FileSum{}}
	fs.buffers.New = func() any { return bufio.NewWriterSize(nil, outputBufferBytes) }
	return fs
}

func (fs *outputFS) Unwrap() vfs.FS { return fs.FS }

func (fs *outputFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category == blobRewrite {
		usage, err := fs.GetDiskUsage(filepath.Dir(path))
		if err == nil && usage.AvailBytes < fs.rewriteBytes.Load()+outputBufferBytes {
			return nil, &os.PathError{Op: "create", Path: path, Err: syscall.ENOSPC}
		}
	}
	f, err := fs.FS.Create(path, category)
	if err != nil || !Immutable(path) {
		return f, err
	}
	buffer := fs.buffers.Get().(*bufio.Writer)
	buffer.Reset(f)
	return &outputFile{
		File: f, fs: fs, path: path, buffer: buffer,
		isBlobFile: isBlobFile(path), isRewrite: category == blobRewrite, earlierBlobFailure: fs.lastBlobFailure.Load(),
	}, nil
}

func (fs *outputFS) Link(from, to string) error {
	if err := fs.FS.Link(from, to); err != nil {
		return err
	}
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if sum, known := fs.sums[from]; known {
		fs.sums[to] = sum
	}
	return nil
}

func (fs *outputFS) Remove(path string) error {
	fs.mu.Lock()
	delete(fs.sums, path)
	fs.mu.Unlock()
	return fs.FS.Remove(path)
}

// takeSums returns the sums of the files in a checkpoint by name, and forgets them.
func (fs *outputFS) takeSums(dir string) map[string]FileSum {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	dir = filepath.Clean(dir)
	sums := map[string]FileSum{}
	for path, sum := range fs.sums {
		if filepath.Dir(path) == dir {
			sums[filepath.Base(path)] = sum
			delete(fs.sums, path)
		}
	}
	return sums
}

// An outputFile is written from start to end, synced and closed.
type outputFile struct {
	vfs.File
	fs   *outputFS
	path string
	sum  FileSum
	// buffer is nil once the file is closed, and err then says why.
	buffer *bufio.Writer
	err    error

	isBlobFile, isRewrite bool
	// earlierBlobFailure is the last one from before the file was created.
	earlierBlobFailure *error
}

func (f *outputFile) Write(b []byte) (int, error) {
	f.sum.Bytes += int64(len(b))
	f.sum.CRC = crc32.Update(f.sum.CRC, crc32.MakeTable(crc32.Castagnoli), b)
	err := f.try(func() error {
		_, err := f.buffer.Write(b)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(b), nil
}

func (f *outputFile) Sync() error { return f.flushAnd(f.File.Sync) }

func (f *outputFile) SyncData() error { return f.flushAnd(f.File.SyncData) }

// SyncTo only asks the kernel to start writing, so it leaves the buffer be. It therefore never claims to have
// synced all of the file.
func (f *outputFile) SyncTo(length int64) (fullSync bool, err error) {
	return false, f.try(func() error {
		_, err := f.File.SyncTo(length)
		return err
	})
}

func (f *outputFile) Close() error {
	if err := f.flushAnd(f.File.Close); f.err != nil {
		return err
	}
	f.end(os.ErrClosed)
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.fs.sums[f.path] = f.sum
	return nil
}

func (f *outputFile) flushAnd(next func() error) error {
	return f.try(func() error {
		if err := f.buffer.Flush(); err != nil {
			return err
		}
		return next()
	})
}

// try runs an operation, unless an earlier one has failed. It returns what Pebble is to be told.
func (f *outputFile) try(operation func() error) error {
	if f.err == nil {
		if err := cmp.Or(f.blobFailure(), operation()); err != nil {
			f.giveUp(err)
		}
	}
	if f.isBlobFile {
		return nil
	}
	return f.err
}

// blobFailure returns, for a table, the error of any blob file that has failed since it was created.
func (f *outputFile) blobFailure() error {
	if last := f.fs.lastBlobFailure.Load(); last != f.earlierBlobFailure && !f.isBlobFile {
		return *last
	}
	return nil
}

// giveUp releases a file that has failed. Pebble neither closes a file that it could not sync, nor removes a
// blob file that it could not write, so each retry on a full disk would take more space.
func (f *outputFile) giveUp(cause error) {
	f.end(cause)
	_ = f.File.Close()
	if !f.isBlobFile {
		return
	}
	_ = f.fs.Remove(f.path)
	if f.isRewrite {
		f.fs.halt(cause)
	}
	f.fs.lastBlobFailure.Store(&cause)
}

func (f *outputFile) end(cause error) {
	f.err = cause
	f.buffer.Reset(nil)
	f.fs.buffers.Put(f.buffer)
	f.buffer = nil
}
