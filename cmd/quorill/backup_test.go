package main

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestABackupOnStandardOutputCanBeRestored(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2)
	value := strings.Repeat("v", 3<<20) // more than one piece
	f.start(0, 1).check("SET k "+value, "OK")

	backup, summary, err := runApart(t, "backup", "--out", "-", "--json", "--addr", f.addr(0))
	must(t, err)
	var result struct{ Bytes, Keys int }
	must(t, json.Unmarshal(summary[strings.Index(string(summary), "{"):], &result))
	if result.Bytes != len(backup) || result.Keys != 1 {
		t.Errorf("%d bytes were written, and the summary is %s", len(backup), summary)
	}
	run(t, true, "Restored 1 key in", "restore", "--from", writeFile(t, string(backup)), "--dir", f.dir(1))
	if f.start(1, 0).do("GET k") != value {
		t.Error("the restored value differs")
	}

	backup, summary, err = runApart(t, "backup", "--out", "-", "--addr", f.addr(0), "--tls")
	if err == nil || len(backup) > 0 || !strings.Contains(string(summary), "not a whole backup") {
		t.Errorf("a backup that failed gave %v and %d bytes, and printed %s", err, len(backup), summary)
	}
}
