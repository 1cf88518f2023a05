package binary_test

import (
	"testing"

	"quorill/internal/binary"
)

func TestEveryPatchStillFitsTheSource(t *testing.T) {
	for _, defect := range binary.Defects() {
		if _, err := (binary.Variant{Hooks: true, Defect: defect}).Sources("../.."); err != nil {
			t.Error(err)
		}
	}
	if sources, err := (binary.Variant{}).Sources("../.."); len(sources) > 0 || err != nil {
		t.Errorf("a release has %d patched files (%v)", len(sources), err)
	}
}
