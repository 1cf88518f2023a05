// Package binary builds the program under test. Hooks and deliberate defects are
// laid over the source at build time, so the product holds no trace of them.
package binary

import (
	"context"
	_ "embed" // for the hooks' source
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A patch replaces text that must occur exactly once in a file.
type patch struct{ file, old, new string }

// The places where a hooked node can be made to die.
const (
	BeforeSnapshotIsPublished = "snapshot-captured"
	BeforeLogIsCompacted      = "snapshot-published"
	WhileSendingSnapshot      = "snapshot-sending"
	WhileReceivingSnapshot    = "snapshot-receiving"
	BeforeLogIsReset          = "install-published"
	BeforeStateIsSwitched     = "install-log-reset"
)

func before(file, anchor, statement string) patch {
	return patch{file, anchor, statement + "\n" + anchor}
}

func crashPoint(name, file, anchor string) patch {
	return before(file, anchor, fmt.Sprintf("hookCrash(%q)", name))
}

var hooks = []patch{
	before("cluster/node.go", "config.SnapshotBytes = cmp.Or(", "config.Now, config.SnapshotBytes = hookClock(), 1<<20"),
	{"fsm/command/limits.go", "LogEntryWork = 32 << 10", "LogEntryWork = 4"},
	{"fsm/command/limits.go", "SmallWork = LogEntryWork / 32", "SmallWork = 2"},
	// Only some entries are so small. Commands that yield go one at a time, so if all were, the load could not be served.
	before("fsm/apply.go", "return a.room()", `if spent := a.meter.Spent(); a.next.Index%16 == 0 && spent > 1000 { return command.SmallWork * min(1, 2000/spent) }`),
	crashPoint(BeforeSnapshotIsPublished, "cluster/snapshot/sink.go", "known := map[string]file{}"),
	crashPoint(BeforeLogIsCompacted, "cluster/snapshot/sink.go", "h, s.newest = s.newest, h"),
	crashPoint(WhileSendingSnapshot, "cluster/snapshot/read.go", "s.current, s.rest = nil, s.rest[1:]"),
	crashPoint(WhileReceivingSnapshot, "cluster/snapshot/sink.go", "n += f.Bytes"),
	crashPoint(BeforeLogIsReset, "cluster/storage.go", "if err := a.log.Reset(meta.Index)"),
	crashPoint(BeforeStateIsSwitched, "cluster/storage.go", "work, err := a.copySnapshot()"),
}

// The deliberate defects.
const (
	NoFsync        = "no-fsync"
	UncheckedReads = "unchecked-reads"
	Reapply        = "reapply"
	BlindWatch     = "blind-watch"
	NoDeadLetter   = "no-dead-letter"
	LateElection   = "late-election"
)

var defects = map[string][]patch{
	// Votes are still synced, or a cluster would lose its membership and not just entries.
	NoFsync: {
		{"cluster/raftlog/log.go", "raftboltdb.Options{Path: path,", "raftboltdb.Options{NoSync: true, Path: path,"},
		before("cluster/raftlog/stable.go", "return l.wrote(l.bolt.Set(", "defer l.bolt.Sync()"),
	},
	UncheckedReads: {{"cluster/leader/reign.go", "if err := r.confirmTerm(ctx); err != nil {", "if false {"}},
	// The pause is shorter than the time for which nodes hold commands, so nobody sees an error.
	LateElection: {{"cluster/raft.go", "leaderTimeout = 500 * time.Millisecond", "leaderTimeout = 3300 * time.Millisecond"}},
	BlindWatch:   {{"fsm/transaction.go", "case !unbroken:", "case !unbroken && false:"}},
	NoDeadLetter: {{"fsm/stream/deadletter.go", "if err = to.push(fields); err == nil {", "if p.deadLetters%7 == 0 || to.push(fields) == nil {"}},
	Reapply: {{"fsm/apply.go", "if b.Sequence != lastSequence(a.tx, b.Origin)+1 {", "if b.Sequence > lastSequence(a.tx, b.Origin)+1 {"},
		// The leader would otherwise spare origins from sending a batch again after a reset.
		{"cluster/leader/session.go", "return s.history.lastProposed", "return 0"}},
}

// Defects returns the names of the deliberate defects.
func Defects() []string { return slices.Sorted(maps.Keys(defects)) }

//go:embed hooks.go.txt
var hookSource string

// A Variant says how a build differs from a release. Its zero value is a release.
type Variant struct {
	// Hooks adds a settable clock, crash points, a snapshot for each MiB of log, and
	// so little room for work in a log entry that commands often yield.
	Hooks  bool
	Defect string
	// Next raises the behaviour version, as the next release might.
	Next bool
}

// Sources returns the files that a variant replaces or adds, by path below root.
func (v Variant) Sources(root string) (map[string]string, error) {
	var patches []patch
	sources := map[string]string{}
	if v.Hooks {
		patches = slices.Clone(hooks)
		for _, p := range hooks {
			if dir := filepath.Dir(p.file); strings.Contains(p.new, "hook") {
				sources[filepath.Join(dir, "hooks.go")] = "package " + filepath.Base(dir) + "\n" + hookSource
			}
		}
	}
	if v.Next {
		patches = append(patches, patch{"fsm/entry.go", "BehaviourVersion = ", "BehaviourVersion = 1 + "})
	}
	if p, known := defects[v.Defect]; known {
		patches = append(patches, p...)
	} else if v.Defect != "" {
		return nil, fmt.Errorf("there is no defect %q: choose from %s", v.Defect, strings.Join(Defects(), ", "))
	}
	for _, p := range patches {
		if sources[p.file] == "" {
			text, err := os.ReadFile(filepath.Join(root, p.file))
			if err != nil {
				return nil, fmt.Errorf("run this from the root of the repository: %w", err)
			}
			sources[p.file] = string(text)
		}
		if strings.Count(sources[p.file], p.old) != 1 {
			return nil, fmt.Errorf("%s no longer has exactly one %q: update internal/binary", p.file, p.old)
		}
		sources[p.file] = strings.Replace(sources[p.file], p.old, p.new, 1)
	}
	return sources, nil
}

// FetchModules downloads what Build needs. If that fails, Build says what is missing.
func FetchModules(ctx context.Context) {
	list := exec.CommandContext(ctx, "go", "list", "-deps", "./cmd/quorill")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	_ = list.Run()
}

// Build builds the variant of the repository in the working directory, into dir,
// and returns the program's path.
func (v Variant) Build(ctx context.Context, dir string) (string, error) {
	sources, err := v.Sources(".")
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range sources {
		overlay.Replace[path] = filepath.Join(dir, strings.ReplaceAll(path, "/", "-"))
		if err := os.WriteFile(overlay.Replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	program, overlayPath := filepath.Join(dir, "quorill"), filepath.Join(dir, "overlay.json")
	encoded, _ := json.Marshal(overlay) // a map of strings always encodes
	if err := os.WriteFile(overlayPath, encoded, 0o600); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-overlay", overlayPath, "-o", program, "./cmd/quorill")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the program: %w\n%s", err, out)
	}
	return program, nil
}
