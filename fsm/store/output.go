package store

import (
	"bufio"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// outputBufferBytes is how much goes to the kernel at a time. Pebble's own buffer has 4 KiB.
const outputBufferBytes = 256 << 10

// A FileSum is the size and the CRC-32C of a file, as it was written.
type FileSum struct {
	Bytes int64
	CRC   uint32
}

// An outputFS sums each Immutable file while Pebble writes it, so that a snapshot need not read it again.
type outputFS struct {
	vfs.FS
	buffers sync.Pool

	mu sync.Mutex
	// sums has the finished files, by path.
	sums map[string]FileSum
}

func newOutputFS(base vfs.FS) *outputFS {
	fs := &outputFS{FS: base, sums: map[string]FileSum{}}
	fs.buffers.New = func() any { return bufio.NewWriterSize(nil, outputBufferBytes) }
	return fs
}

func (fs *outputFS) Unwrap() vfs.FS { return fs.FS }

func (fs *outputFS) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(path, category)
	if err != nil || !Immutable(path) {
		return f, err
	}
	buffer := fs.buffers.Get().(*bufio.Writer)
	buffer.Reset(f)
	return &outputFile{File: f, fs: fs, path: path, buffer: buffer}, nil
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
}

func (f *outputFile) Write(b []byte) (n int, err error) {
	f.sum.Bytes += int64(len(b))
	f.sum.CRC = crc32.Update(f.sum.CRC, crc32.MakeTable(crc32.Castagnoli), b)
	err = f.try(func() error {
		n, err = f.buffer.Write(b)
		return err
	})
	return n, err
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
	if err := f.flushAnd(f.File.Close); err != nil {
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

// try runs an operation, and gives up the file if that fails. Pebble neither closes a file that it could not
// sync, nor removes a blob file that it could not write, so each retry on a full disk would take more space.
func (f *outputFile) try(operation func() error) error {
	if f.err != nil {
		return f.err
	}
	err := operation()
	if err == nil {
		return nil
	}
	f.end(err)
	_ = f.File.Close()
	if isBlobFile(f.path) {
		_ = f.fs.Remove(f.path)
	}
	return err
}

func (f *outputFile) end(cause error) {
	f.err = cause
	f.buffer.Reset(nil)
	f.fs.buffers.Put(f.buffer)
	f.buffer = nil
}
