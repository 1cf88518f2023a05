package binary_test

import (
	"bytes"
	"os"
	"testing"

	"quorill/internal/binary"
	"quorill/internal/failpoint"
)

func TestOnlyATestBuildHasFailpoints(t *testing.T) {
	for _, variant := range []binary.Variant{{}, {Failpoints: true}} {
		path, err := variant.Build(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		program, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, trace := range []string{failpoint.ControlVariable, string(failpoint.WhileSendingSnapshot), string(failpoint.NoFsync)} {
			if found := bytes.Contains(program, []byte(trace)); found != variant.Failpoints {
				t.Errorf("%+v: %q is in the program: %v", variant, trace, found)
			}
		}
	}
}
