package cluster_test

import (
	"archive/zip"
	"bytes"
	"log/slog"
	"os"
	"strings"
	"testing"

	"quorill/cluster"
)

// startFixture starts a node on a zipped data directory, or on a backup.
func startFixture(t *testing.T, name string) *cluster.Node {
	dir := t.TempDir()
	content, err := os.ReadFile("testdata/" + name)
	if must(t, err); strings.HasSuffix(name, ".zip") {
		archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
		must(t, err)
		must(t, os.CopyFS(dir, archive))
	} else {
		must(t, restore(t, content, dir))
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

// The directory was written under behaviour version 1. Its snapshot has a stream with
// a group, and the log after it has options that were errors then and must stay so.
func TestDataOfBehaviourVersion1Opens(t *testing.T) {
	t.Parallel()
	const digestThen = "2d8a7b3e25623ffd98137c4d72f6c6c3668ca87f369ab9c0db49e850b103efb6"
	n := startFixture(t, "behaviour-1.zip")
	expectLength(t, n, 201)
	if digests, err := n.Admin.Verify(t.Context()); err != nil || digests[0].Digest != digestThen {
		t.Fatalf("got %+v and %v", digests, err)
	}
	expectReplies(t, n, [][2]string{
		{"XNACK s g FAIL IDS 1 50", ":1"},
		{"XREADGROUP GROUP g new COUNT 2 CLAIM 0 STREAMS s >", "*2 *4 $4 50-0"},
		{"XGROUP DELCONSUMER s g w1", ":96"},
		{"XREADGROUP GROUP g new COUNT 6 CLAIM 0 STREAMS s >", "*6 *4 $5 101-0"},
		{"RPUSH l x", ":1"},
	})
}

// Each has every type, and a stream with the entries 1 to 200, of which 100 was deleted. Of
// the five that were read, 2 was given back and 4 acked. A directory has a snapshot and a log.
func TestLaterDataAndBackupsOpen(t *testing.T) {
	t.Parallel()
	common := [][2]string{
		{"GET count", "8400"}, {"LINDEX l -1", "$1 c"}, {"PEXPIRETIME k", ":4102444800000"},
		{"Q.POLICY s g BACKOFF 1 1", "OK"}, {"XREADGROUP GROUP g new COUNT 2 STREAMS s >", "2-0 *2 $1 f $2 v2"},
		{"XREADGROUP GROUP g new COUNT 1 STREAMS s >", "-0"}, {"XPENDING s g 6 6 1 new", "6-0"},
	}
	// Version 3 also has a policy, retention, a delayed entry and a dead letter of entry 3.
	service := [][2]string{
		{"XLEN s", ":197"}, {"Q.INFO s", "delayed :1 $13 delayed-bytes :25"}, {"Q.INFO s", "max-deliveries :2 $11 dead-letter $4 dead"},
		{"Q.REDRIVE dead", "appended :1"}, {"XNACK s g FAIL IDS 1 2", ":1"}, {"XLEN dead", ":1"},
	}
	expectReplies(t, startFixture(t, "behaviour-2.zip"), append(common, [2]string{"XLEN s", ":199"}))
	for _, name := range []string{"behaviour-3.zip", "format-1.backup"} {
		expectReplies(t, startFixture(t, name), append(common, service...))
	}
}
