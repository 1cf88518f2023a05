package fsm_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
)

// During a rolling upgrade, a write that only some nodes know would make the replicas differ.
func TestANewCommandSaysWhichVersionBroughtIt(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/commands-0.1.0.txt") // that release's COMMAND LIST
	must(t, err)
	released := strings.Fields(string(text))
	for _, parent := range fsm.Specs() {
		for _, spec := range append([]*command.Spec{parent}, parent.Subcommands...) {
			if spec.Since <= command.FirstRelease && !slices.Contains(released, spec.Name) {
				t.Errorf("%s is not in release 0.1.0, so its Since must be a later behaviour version", spec.Title())
			}
		}
	}
}
