package cluster_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
)

func TestAFollowerCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, oftenSnapshot)
	leader, away, _ := c.Roles()
	c.Stop(away)
	length := outrunLog(t, c, c.Nodes[leader].Report().LastIndex)
	journal := keepJournal(&c.Configs[away])
	c.Start(away)
	journal.await(t, "caught up by a snapshot")
	write(t, c.Nodes[away], "XADD s * f v")
	digest := c.Agree()

	for i := range 3 {
		c.Stop(i)
	}
	for i := range 3 {
		c.Start(i)
	}
	if c.Agree() != digest {
		t.Fatal("a restart changed the state")
	}
	expectLength(t, c.Nodes[away], length+1)
}

func TestDamageStopsANodeAndNamesTheFile(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 1, oftenSnapshot)
	outrunLog(t, c, 1)
	c.Stop(0)
	harms := map[string]func(path string, content []byte) error{
		"flipped": func(path string, content []byte) error {
			content[min(30, len(content)/2)] ^= 4
			return os.WriteFile(path, content, 0o600)
		},
		"flipped near the end": func(path string, content []byte) error {
			content[max(30, len(bytes.TrimRight(content, "\x00"))-100)%len(content)] ^= 4
			if filepath.Base(path) == "raft.db" {
				content[os.Getpagesize()+30] ^= 4 // its last page may be a free one
			}
			return os.WriteFile(path, content, 0o600)
		},
		"cut": func(path string, content []byte) error {
			return os.Truncate(path, int64(len(bytes.TrimRight(content, "\x00"))/2))
		},
		"removed": func(path string, _ []byte) error { return os.Remove(path) },
	}
	patterns := []string{
		"identity", "raft.db", "log/*", "snapshots/*/snapshot.json", "snapshots/*/MANIFEST-*", "snapshots/*/*.sst",
	}
	for _, pattern := range patterns {
		for name, harm := range harms {
			t.Run(fmt.Sprint(filepath.Base(pattern), " ", name), func(t *testing.T) {
				config := c.Configs[0]
				config.Dir = t.TempDir()
				must(t, os.CopyFS(config.Dir, os.DirFS(c.Configs[0].Dir)))
				paths, _ := filepath.Glob(filepath.Join(config.Dir, pattern))
				content, err := os.ReadFile(paths[0])
				must(t, err)
				must(t, harm(paths[0], content))
				n, err := cluster.Start(config)
				if err == nil {
					eventually(t, "the node stops", func() bool { return n.Err() != nil })
					err, _ = n.Err(), n.Close()
				}
				if text := err.Error(); !strings.Contains(text, filepath.Base(paths[0])) || !strings.Contains(text, "healthy majority") {
					t.Fatalf("the message names no file, or no cure: %s", text)
				}
			})
		}
	}
}

func TestAFollowersShortDiskRefusesNewDataUntilFreed(t *testing.T) {
	t.Parallel()
	var short atomic.Value
	c := clustertest.Start(t, 3, func(config *cluster.Config) {
		config.Space = func() (free, total uint64, err error) {
			if short.Load() == config.Name {
				return 1 << 20, 1 << 40, nil
			}
			return 1 << 39, 1 << 40, nil
		}
	})
	leader, follower, _ := c.Roles()
	refused := func() bool { return strings.HasPrefix(write(t, c.Nodes[leader], "XADD s * f v"), "-OOM") }
	write(t, c.Nodes[leader], "XADD s * f v")
	short.Store(c.Configs[follower].Name)
	eventually(t, "writes are refused", refused)
	if got := write(t, c.Nodes[leader], "DEL s"); got != ":1" {
		t.Fatalf("DEL gave %s", got)
	}
	short.Store("")
	eventually(t, "writes are taken", func() bool { return !refused() })
	expectLength(t, c.Nodes[follower], 1)
	c.Agree()
}

func usedBytes(dir string) (used uint64) {
	seen := map[uint64]bool{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var file syscall.Stat_t
		if syscall.Lstat(path, &file) == nil && !seen[file.Ino] {
			seen[file.Ino], used = true, used+uint64(file.Blocks)*512
		}
		return nil
	})
	return used
}

func TestDeletingMakesRoomOnAnIdleNode(t *testing.T) {
	t.Parallel()
	const reserve = 512 << 20
	for _, c := range []struct {
		removal   string
		streams   int
		roomBytes uint64
	}{
		{"DEL s%d", 1, 80 << 20},
		{"DEL s%d", 500, 80 << 20},
		{"XTRIM s%d MAXLEN 2", 1, 80 << 20},
		{"DEL s%d", 1, 8 << 20}, // the log alone takes it all
	} {
		var dir string
		n := clustertest.Start(t, 1, func(config *cluster.Config) {
			dir, config.SnapshotBytes = config.Dir, 16<<20
			config.Space = func() (free, total uint64, err error) {
				return reserve + c.roomBytes - usedBytes(config.Dir), 1 << 40, nil
			}
		}).Nodes[0]
		random, value := rand.NewChaCha8([32]byte{}), make([]byte, 384<<10)
		for reply, writtenBytes := "", 0; !strings.HasPrefix(reply, "-OOM"); writtenBytes += len(value) {
			if writtenBytes > reserve {
				t.Fatal("the disk never became short")
			}
			_, _ = random.Read(value)
			reply = write(t, n, fmt.Sprint("XADD s", random.Uint64()%uint64(c.streams), " * f ", base64.StdEncoding.EncodeToString(value)))
		}
		for i := range c.streams {
			write(t, n, fmt.Sprintf(c.removal, i))
		}
		eventually(t, c.removal+" makes room", func() bool {
			return !n.Report().DiskShort && usedBytes(dir)-usedBytes(filepath.Join(dir, "log")) < 20<<20
		})
	}
}

func TestASmallStateLeavesLittleGarbageInItsSnapshot(t *testing.T) {
	t.Parallel()
	var dir string
	n := clustertest.Start(t, 1, func(config *cluster.Config) { dir, config.SnapshotBytes = config.Dir, 2<<20 }).Nodes[0]
	random, value := rand.NewChaCha8([32]byte{}), make([]byte, 384<<10)
	for range 24 {
		_, _ = random.Read(value)
		write(t, n, "XADD s * f "+base64.StdEncoding.EncodeToString(value))
	}
	eventually(t, "a snapshot has the stream", func() bool { return usedBytes(filepath.Join(dir, "snapshots")) > 7<<20 })
	write(t, n, "DEL s")
	eventually(t, "its space is given back", func() bool {
		return usedBytes(dir)-usedBytes(filepath.Join(dir, "log")) < 5<<20
	})
}

func TestANodeReplaysItsLogBeforeItShowsItself(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	leader := c.Leader()
	write(t, c.Nodes[leader], "XADD s * f v")
	applied := c.Nodes[leader].Report().AppliedIndex
	write(t, c.Nodes[leader], "XADD s * f v")
	for i := range 3 {
		c.Stop(i)
	}
	c.Start(leader) // alone, so Raft commits nothing
	if now := c.Nodes[leader].Report().AppliedIndex; now < applied {
		t.Fatalf("it has applied %d entries of %d", now, applied)
	}
}
