package cluster_test

import (
	"archive/zip"
	"log/slog"
	"os"
	"strings"
	"testing"

	"quorill/cluster"
)

// The directory was written under behaviour version 1. Its snapshot has a stream with
// a group, and the log after it has options that were errors then and must stay so.
func TestDataOfBehaviourVersion1Opens(t *testing.T) {
	t.Parallel()
	const digestThen = "2d8a7b3e25623ffd98137c4d72f6c6c3668ca87f369ab9c0db49e850b103efb6"
	dir := t.TempDir()
	archive, err := zip.OpenReader("testdata/behaviour-1.zip")
	must(t, err)
	must(t, os.CopyFS(dir, archive))
	must(t, archive.Close())
	n, err := cluster.Start(cluster.Config{Name: "n1", Dir: dir, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	defer func() { must(t, n.Close()) }()

	expectLength(t, n, 201)
	if digests, err := n.Verify(t.Context()); err != nil || digests[0].Digest != digestThen {
		t.Fatalf("got %+v and %v", digests, err)
	}
	for _, c := range [][2]string{
		{"XNACK s g FAIL IDS 1 50", ":1"},
		{"XREADGROUP GROUP g new COUNT 2 CLAIM 0 STREAMS s >", "*2 *4 $4 50-0"},
		{"XGROUP DELCONSUMER s g w1", ":96"},
		{"XREADGROUP GROUP g new COUNT 6 CLAIM 0 STREAMS s >", "*6 *4 $5 101-0"},
		{"RPUSH l x", ":1"},
	} {
		if got := write(t, n, c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}
