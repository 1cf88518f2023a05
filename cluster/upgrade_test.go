package cluster_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
)

// The fixtures were all written by release 0.1.0 (2e14ba7).
func readFixture(t *testing.T, name string) []byte {
	content, err := os.ReadFile("testdata/" + name)
	must(t, err)
	return content
}

func openZipFixture(t *testing.T, name string) fs.FS {
	content := readFixture(t, name)
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	must(t, err)
	return archive
}

// startFixture starts a node on a zipped data directory, or on a backup.
func startFixture(t *testing.T, name string) *cluster.Node {
	dir := t.TempDir()
	if strings.HasSuffix(name, ".zip") {
		must(t, os.CopyFS(dir, openZipFixture(t, name)))
	} else {
		must(t, restore(t, readFixture(t, name), dir))
	}
	n, err := cluster.Start(cluster.Config{Name: "n1", Dir: dir, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func expectReplies(t *testing.T, n *cluster.Node, steps [][2]string) {
	t.Helper()
	for _, c := range steps {
		if got := write(t, n, c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

// The fixture has two of three founders. The third died before it answered the leader, so the log
// entries have behaviour version 1, and raft.db is in format 1. They add 20 stream entries, read
// five and ack the fourth. They also have options that were refused then, and must stay so.
func TestAClusterThatTheReleaseHalfFoundedOpens(t *testing.T) {
	t.Parallel()
	const digestThen = "690095ab75693b737ee6da8410abe593e9f63cc4240e6290a17e447ca9547dd1"
	archive := openZipFixture(t, "release-0.1.0-founding.zip")
	c := clustertest.Plan(t, 3)
	for i := range 2 {
		dir, err := fs.Sub(archive, c.Configs[i].Name)
		must(t, err)
		must(t, os.CopyFS(c.Configs[i].Dir, dir))
		c.Start(i)
	}
	n := c.Nodes[c.Leader()]
	expectLength(t, n, 20)
	digests, err := n.Admin.Verify(t.Context())
	if err != nil || digests[0].Digest != digestThen || digests[1].Digest != digestThen {
		t.Fatalf("got %+v and %v", digests, err)
	}
	// The third founder is still away, so the version rises to that of the release, and no further.
	if got := n.Replica.Behaviour(); got != 3 {
		t.Errorf("the behaviour version is %d, want 3", got)
	}
	expectReplies(t, n, [][2]string{
		{"XNACK s g FAIL IDS 1 3", ":1"},
		{"XREADGROUP GROUP g new COUNT 2 CLAIM 0 STREAMS s >", "*2 *4 $3 3-0"},
		{"RPUSH l x", ":1"},
	})
	// The converted logs open again, with their entries of both formats.
	for i := range 2 {
		c.Stop(i)
		c.Start(i)
	}
	expectReplies(t, c.Nodes[c.Leader()], [][2]string{{"XLEN s", ":20"}, {"RPUSH l y", ":2"}})
}

// Each has every type, and a stream with the entries 1 to 200, of which 100 was deleted. Of the five
// that were read, 2 was given back, 3 became a dead letter and 4 was acked. The stream also has a
// policy, retention and a delayed entry. The directory has a snapshot and a log.
func TestTheReleasesDataAndBackupsOpen(t *testing.T) {
	t.Parallel()
	steps := [][2]string{
		{"GET count", "8400"}, {"LINDEX l -1", "$1 c"}, {"PEXPIRETIME k", ":4102444800000"},
		{"Q.POLICY s g BACKOFF 1 1", "OK"}, {"XREADGROUP GROUP g new COUNT 2 STREAMS s >", "2-0 *2 $1 f $2 v2"},
		{"XREADGROUP GROUP g new COUNT 1 STREAMS s >", "-0"}, {"XPENDING s g 6 6 1 new", "6-0"},
		{"XLEN s", ":197"}, {"Q.INFO s", "delayed :1 $13 delayed-bytes :25"}, {"Q.INFO s", "max-deliveries :2 $11 dead-letter $4 dead"},
		{"Q.REDRIVE dead", "appended :1"}, {"XNACK s g FAIL IDS 1 2", ":1"}, {"XLEN dead", ":1"},
	}
	for _, name := range []string{"release-0.1.0.zip", "release-0.1.0.backup"} {
		expectReplies(t, startFixture(t, name), steps)
	}
}
