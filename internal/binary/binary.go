// Package binary builds the quorill program for the fault suite and the benchmarks, as released or with failpoints. It
// owns the build tags and linker flags that select those.
package binary

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"quorill/internal/failpoint"
)

// Defects returns the names of the deliberate defects.
func Defects() []string {
	return []string{
		string(failpoint.BlindWatch), string(failpoint.LateElection), string(failpoint.NoDeadLetter),
		string(failpoint.NoFsync), string(failpoint.Reapply), string(failpoint.TrustTornWrites),
		string(failpoint.UncheckedReads),
	}
}

// A Variant says how a build differs from a release. Its zero value is a release.
type Variant struct {
	// Failpoints adds a clock that can be set, and crash points. To reach rare paths often, it also takes a snapshot
	// for each MiB of log, and leaves so little room for work in a log entry that commands are often put off.
	Failpoints bool
	// Defect is one of Defects, or empty.
	Defect string
	// NextRelease raises the behaviour version, as the next release might.
	NextRelease bool
}

func (v Variant) flags() []string {
	var tags, switches []string
	if v.Failpoints {
		tags = append(tags, "tinyentries")
		switches = append(switches, string(failpoint.FrequentSnapshots))
	}
	if v.Defect != "" {
		switches = append(switches, v.Defect)
	}
	if v.NextRelease {
		tags = append(tags, "nextrelease")
	}
	if len(switches) > 0 {
		tags = append(tags, "failpoints")
	}
	return []string{
		"-tags", strings.Join(tags, ","), "-ldflags",
		"-X " + failpoint.SwitchesVariable + "=" + strings.Join(switches, ","),
	}
}

func goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", append(args, "quorill/cmd/quorill")...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}

// FetchModules downloads what Build needs. If that fails, Build says what is missing.
func FetchModules(ctx context.Context) { _ = goCommand(ctx, "list", "-deps").Run() }

// Build builds the variant of the repository that holds the working directory, into dir,
// and returns the program's path.
func (v Variant) Build(ctx context.Context, dir string) (string, error) {
	if v.Defect != "" && !slices.Contains(Defects(), v.Defect) {
		return "", fmt.Errorf("there is no defect %q: choose from %s", v.Defect, strings.Join(Defects(), ", "))
	}
	program := filepath.Join(dir, "quorill")
	args := append([]string{"build", "-o", program}, v.flags()...)
	if out, err := goCommand(ctx, args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the program, which works only inside the repository: %w\n%s", err, out)
	}
	return program, nil
}
