package fsm_test

import (
	"flag"
	"fmt"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/fsmtest"
	"quorill/fsm/wire"
)

var (
	otherBuild = flag.String("other-build", "", "the command that runs this package's tests as built for another processor")
	logToApply = flag.String("apply-log", "", "a file with a log, which the other build applies and describes in FILE.out")
)

// describeLog applies a log to an empty replica, and returns every reply, the work of each log entry,
// and the digest.
func describeLog(t *testing.T, log [][]byte) (lines []string) {
	r := newReplica(t)
	for i, data := range log {
		applied, err := r.Apply(uint64(i+1), data, func(fsm.Origin) bool { return true })
		must(t, err)
		lines = append(lines, describe(t, applied.Receipts[1].Outcomes)...)
		lines = append(lines, fmt.Sprint("log entry ", i+1, " did work ", applied.Work))
	}
	return append(lines, "digest "+r.digest())
}

func TestAnotherProcessorReachesTheSameRepliesAndDigest(t *testing.T) {
	if *logToApply != "" {
		encoded, err := os.ReadFile(*logToApply)
		must(t, err)
		lines := append(describeLog(t, wire.NewReader(encoded).List(nil)), runtime.GOARCH)
		must(t, os.WriteFile(*logToApply+".out", []byte(strings.Join(lines, "\n")), 0o600))
		return
	}
	if *otherBuild == "" {
		t.Skip("needs a build for another processor: run `make test-arm64`")
	}
	name := t.Name()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		writer := newReplica(t)
		for _, m := range script(g) {
			writer.entry.TimeMicros = m.timeMicros
			for requests := range slices.Chunk(m.requests, 20) {
				describe(t, writer.apply(writer.batch(requests...)))
			}
		}
		path := filepath.Join(t.TempDir(), "log")
		must(t, os.WriteFile(path, wire.AppendList(nil, writer.log), 0o600))
		args := append(strings.Fields(*otherBuild), "-test.run", name, "-apply-log", path)
		if output, err := osexec.CommandContext(t.Context(), args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}

		text, err := os.ReadFile(path + ".out")
		must(t, err)
		got := strings.Split(string(text), "\n")
		processor := got[len(got)-1]
		if processor == runtime.GOARCH {
			t.Fatalf("the other build is for %s too", processor)
		}
		want := strings.Split(strings.Join(describeLog(t, writer.log), "\n"), "\n")
		for i := range want {
			expect(t, got[i], want[i])
		}
		t.Logf("%s and %s agree on %d lines, and on the %s", runtime.GOARCH, processor, len(want), want[len(want)-1])
	})
}
