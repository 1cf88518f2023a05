package store

import (
	"bytes"
	"errors"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// noise returns the same bytes for the same n. They do not compress.
func noise(n, sizeBytes int) []byte {
	value := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(value)
	return value
}

func openWithBlobFiles(t *testing.T) *DB {
	db := openForTest(t)
	db.UseBlobFiles()
	return db
}

func blobFilesIn(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.blob"))
	return paths
}

func TestCompactionsDoNotCopyLargeValues(t *testing.T) {
	t.Parallel()
	const rounds, valueBytes = 8, 256 << 10
	db := openWithBlobFiles(t)
	for n := range rounds {
		change(db, func(tx *Tx) {
			tx.Set(numbered(n), noise(n, valueBytes))
			// These make each flush overlap the others.
			tx.Set(Key("a"), noise(n, 8))
			tx.Set(Key("z"), noise(n, 8))
		})
		Check(db.flush())
	}
	before := blobFilesIn(db.dir)
	Check(db.pebble.Compact(t.Context(), Key("a"), Key("z"), false))
	if after := blobFilesIn(db.dir); len(before) != rounds || !slices.Equal(before, after) {
		t.Errorf("the blob files were %v, and are %v", before, after)
	}
}

func TestThereIsNoBlobFileUntilTheyAreAskedFor(t *testing.T) {
	t.Parallel()
	db := openFilled(t)
	if blobs := blobFilesIn(checkpointOf(t, db)); len(blobs) > 0 || db.pebble.FormatMajorVersion() != firstFormat {
		t.Errorf("the format is %v, with %v", db.pebble.FormatMajorVersion(), blobs)
	}
}

func TestACheckpointKnowsTheSumsOfItsFiles(t *testing.T) {
	t.Parallel()
	db := openWithBlobFiles(t)
	for n := range 2 {
		change(db, func(tx *Tx) { tx.Set(numbered(n), noise(n, 3*outputBufferBytes/2)) })
		dir := filepath.Join(t.TempDir(), "checkpoint")
		sums, err := db.Checkpoint(dir)
		Check(err)
		entries, err := os.ReadDir(dir)
		Check(err)
		for _, entry := range entries {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			Check(err)
			want := FileSum{int64(len(content)), crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli))}
			if Immutable(entry.Name()) && sums[entry.Name()] != want {
				t.Errorf("%s has %v, and not %v", entry.Name(), want, sums[entry.Name()])
			}
		}
	}
}

// awaitBlobBytes reclaims space until the blob files that are in use have at most so many bytes.
func awaitBlobBytes(t *testing.T, db *DB, maxBytes int) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		Check(db.Reclaim(t.Context(), false))
		usedBytes := db.pebble.Metrics().BlobFiles.LiveSize
		if usedBytes <= uint64(maxBytes) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes are still in use:\n%v", usedBytes, db.pebble.Metrics())
		}
	}
}

func TestABlobFileGivesBackWhatIsDeletedAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	const records, valueBytes = 2400, 5000
	db, order := openWithBlobFiles(t), rand.New(rand.NewPCG(1, 0)).Perm(records)
	change(db, func(tx *Tx) {
		for n := range records {
			tx.Set(numbered(n), noise(n, valueBytes))
		}
	})
	for range 2 { // the second round rewrites a file that was itself rewritten
		db = reopen(t, checkpointOf(t, db))
		change(db, func(tx *Tx) {
			for _, n := range order[:records*2/5] {
				tx.Discard(numbered(n), valueBytes)
			}
		})
		order = order[records*2/5:]
		awaitBlobBytes(t, db, len(order)*valueBytes*11/10)
	}
	view := reopen(t, checkpointOf(t, db)).View()
	defer view.Close()
	for _, n := range order {
		if !bytes.Equal(view.Read().Fetch(numbered(n)), noise(n, valueBytes)) {
			t.Fatalf("record %d has changed", n)
		}
	}
}

func TestOneLargeValueAmongSmallOnesGivesBackItsSpace(t *testing.T) {
	t.Parallel()
	db := openWithBlobFiles(t)
	change(db, func(tx *Tx) {
		tx.Set(Key("a"), noise(0, 8))
		tx.Set(numbered(0), noise(0, 6<<20))
		tx.Set(Key("z"), noise(0, 8))
	})
	Check(db.pebble.Compact(t.Context(), Key("a"), Key("z"), false))
	change(db, func(tx *Tx) { tx.Clear(numbered(0), numbered(1)) })
	awaitBlobBytes(t, db, 0)
}

func TestDamageAnywhereInABlobFileIsAFaultThatNamesIt(t *testing.T) {
	t.Parallel()
	db := openWithBlobFiles(t)
	change(db, func(tx *Tx) { tx.Set(numbered(0), noise(0, minBlobBytes)) })
	checkpoint := checkpointOf(t, db)
	flip := func(fromEnd int) func([]byte) []byte {
		return func(b []byte) []byte {
			b[len(b)-fromEnd] ^= 1
			return b
		}
	}
	for name, harm := range map[string]func([]byte) []byte{
		"a value": flip(minBlobBytes / 2), "the index": flip(blobFooterBytes + 8), "the footer": flip(20),
		"a lost tail": func(b []byte) []byte { return b[:len(b)/2] },
		"no bytes":    func([]byte) []byte { return nil },
	} {
		dir := t.TempDir()
		Check(os.CopyFS(dir, os.DirFS(checkpoint)))
		var fatal atomic.Pointer[error]
		damaged, err := Open(dir, Options{Log: slog.New(slog.DiscardHandler), Fatal: func(err error) { fatal.Store(&err) }})
		Check(err)
		path := blobFilesIn(dir)[0]
		content, err := os.ReadFile(path)
		Check(err)
		Check(os.WriteFile(path, harm(content), 0o600))

		view := damaged.View()
		func() {
			defer Catch(&err)
			view.Read().Fetch(numbered(0))
		}()
		if err == nil || fatal.Load() == nil || !strings.Contains((*fatal.Load()).Error(), path) {
			t.Errorf("%s: got %v, want a fault, and the file named", name, err)
		}
		view.Close()
		damaged.Close()
	}
}

func TestAFlushWhoseBlobFileFailsIsRetriedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for _, failing := range []errorfs.OpKind{errorfs.OpFileWrite, errorfs.OpFileSyncData} {
		var failuresLeft atomic.Int64
		failuresLeft.Store(3)
		inject := errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == failing && isBlobFile(op.Path) && failuresLeft.Add(-1) >= 0 {
				return syscall.ENOSPC
			}
			return nil
		})
		dir := t.TempDir()
		options := pebbleOptions(new(atomic.Bool))
		options.FormatMajorVersion = blobFormat
		options.FS = newOutputFS(errorfs.Wrap(vfs.Default, inject), func(err error) { t.Error(err) })
		options.EventListener = &pebble.EventListener{BackgroundError: func(error) {}}
		db, err := pebble.Open(dir, options)
		Check(err)
		value := bytes.Repeat([]byte("v"), minBlobBytes)
		Check(db.Set([]byte("k"), value, pebble.NoSync))
		Check(db.Flush())
		if left := failuresLeft.Load(); left >= 0 || !bytes.Equal(get(db, []byte("k")), value) || len(blobFilesIn(dir)) != 1 {
			t.Errorf("with %d failures to come, the flush left %v", left, blobFilesIn(dir))
		}
		Check(db.Close())
	}
}

func TestARewriteIsRefusedWithoutRoom(t *testing.T) {
	t.Parallel()
	fs := newOutputFS(vfs.Default, func(err error) { t.Error(err) })
	fs.rewriteBytes.Store(1 << 60)
	if _, err := fs.Create(filepath.Join(t.TempDir(), "000001.blob"), blobRewrite); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}
