package fsm_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"quorill/fsm"
	"quorill/fsm/wire"
)

// Each file is a log of random commands that a released build applied: lists of log entries,
// each followed by the digest that it then had. A node that is upgraded replays such a log,
// and in a mixed cluster applies it beside the old build.
//
// One log starts at behaviour version 1, as that build's did until all founders had answered.
func TestALogOfAReleasedBuildIsReplayedByItsRules(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/*.log.gz")
	must(t, err)
	expect(t, len(paths) > 0, "true")
	for _, path := range paths {
		r, index := newReplica(t), uint64(0)
		for log := wire.NewReader(unzip(t, path)); log.More(); {
			for _, entry := range log.List(nil) {
				index++
				_, err := r.Apply(index, entry, func(fsm.Origin) bool { return false })
				must(t, err)
			}
			if want := string(log.Bytes()); r.digest() != want {
				t.Fatalf("%s: the digest differs after log entry %d", path, index)
			}
		}
	}
}

func unzip(t *testing.T, path string) []byte {
	file, err := os.Open(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	unzipped, err := gzip.NewReader(file)
	must(t, err)
	content, err := io.ReadAll(unzipped)
	must(t, err)
	return content
}
