package fsm_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

func TestOnlyTheNextBatchIsApplied(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	first, second := r.batch(request(1, "XADD s 1-* f v")), r.batch(request(2, "XADD s 1-* f v"))
	expect(t, describe(t, r.apply(second)), `[]`)
	expect(t, describe(t, r.apply(first, first)), `[1 done ["1-0"]]`)
	r.restart(r.checkpoint())
	expect(t, describe(t, r.apply(first, second)), `[2 done ["1-1"]]`)
}

func TestAWriteFeedsOnlyTheOldestWaiters(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("XGROUP CREATE s g 0 MKSTREAM", "XGROUP CREATE s h 0")
	wait := func(id uint64, group string) fsm.Request {
		return request(id, "XLEN s", "XREADGROUP GROUP "+group+" w BLOCK 0 STREAMS s >", "DEL s")
	}
	expect(t, describe(t, r.apply(r.batch(wait(9, "g"), wait(2, "g"), wait(3, "g"), wait(4, "h")))),
		`[9 parked [0] 2 parked [0] 3 parked [0] 4 parked [0]]`)
	r.restart(r.checkpoint())
	const entry = `[[["s", [["1-0", ["f", "v"]]]]]]`
	expect(t, describe(t, r.apply(r.batch(request(5, "XADD s 1 f v")))), `[5 done ["1-0"] 9 served `+entry+` 4 served `+entry+`]`)
	expect(t, describe(t, r.apply(r.batch(fsm.Request{Kind: fsm.Release, ID: 2}))), `[2 released []]`)
	r.entry.Gone = []fsm.Origin{1}
	expect(t, describe(t, r.apply(r.batch(request(6, "XADD s 2 f v")))), `[3 released [] 6 done ["2-0"]]`)
}

func TestAShortDiskRefusesOnlyNewData(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("XADD s 1 f v", "XADD s 2 f v", "XGROUP CREATE s g 0")
	r.entry.DiskShort = true
	for _, line := range []string{"XADD s 3 f v", "XGROUP CREATE t g 0 MKSTREAM"} {
		if reply := r.write(line); !reply.HasCode("OOM") {
			t.Fatalf("%s: got %s", line, reply)
		}
	}
	expect(t, r.write("XREADGROUP GROUP g w STREAMS s >", "XACK s g 1 2"), "2")
	expect(t, r.write("XTRIM s MAXLEN 1"), "1")
	expect(t, r.write("DEL s t"), "1")
}

func TestAClockThatStepsBackDoesNoHarm(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	expect(t, r.write("XGROUP CREATE s g 0 MKSTREAM", "XADD s * f v"), `"1700000000000-0"`)
	r.write("XREADGROUP GROUP g w STREAMS s >")
	r.entry.TimeMicros -= 5e6
	expect(t, r.write("XADD s * f v"), `"1700000000000-1"`)
	expect(t, r.read("XPENDING", "s", "g", "-", "+", "1"), `[["1700000000000-0", "w", 0, 1]]`)
	r.entry.TimeMicros += 6e6
	expect(t, r.read("XPENDING", "s", "g", "-", "+", "1"), `[["1700000000000-0", "w", 1000, 1]]`)
}

func TestALargeReplyOutlivesItsEntries(t *testing.T) {
	t.Parallel()
	for _, size := range []int{900, 5000} {
		r, value := newReplica(t), strings.Repeat("v", size)
		appendMany(r, 0, 2000, value)
		r.write("XGROUP CREATE s g 0")
		outcome := r.apply(r.batch(request(1,
			"XADD s 2001 f "+value, "XREADGROUP GROUP g w STREAMS s >", "XDEL s 1999 2001", "XADD s 2002 f other", "DEL s")))[0]
		if held, whole := outcome.Reply.Encoded(); whole || len(held) > 2<<20 {
			t.Fatalf("the reply holds %d bytes", len(held))
		}
		r.restart(r.checkpoint())
		entries := replies(t, outcome.Reply)[1].Items[0].Items[1].Items
		expect(t, len(entries), "2001")
		for i, e := range entries {
			expect(t, e, fmt.Sprintf(`["%d-0", ["f", %q]]`, i+1, value))
		}
	}
}

func TestAnOverlongNameIsRefused(t *testing.T) {
	t.Parallel()
	r, name := newReplica(t), strings.Repeat("n", command.MaxNameBytes+1)
	r.write("XADD s 1 f v", "XGROUP CREATE s g 0")
	before := r.digest()
	for _, line := range []string{
		"XADD %s 1 f v", "XGROUP CREATE t %s 0 MKSTREAM", "XGROUP CREATECONSUMER s g %s", "XREADGROUP GROUP g %s STREAMS s >", "XAUTOCLAIM s g %s 0 0",
	} {
		if reply := r.write(fmt.Sprintf(line, name)); !strings.Contains(reply.Text, "name is longer than") || r.digest() != before {
			t.Errorf("%s: got %.100s, or the state changed", line, reply)
		}
	}
}

func TestAnUnknownVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	for want, data := range map[string][]byte{
		"behaviour version 99": fsm.Entry{Behaviour: 99}.Encode(),
		"log format 7":         append([]byte{7}, fsm.Entry{}.Encode()[1:]...),
	} {
		if _, err := r.Apply(1, data, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

// Pebble notices damage only when it reads the block, and an iterator then merely
// ends early.
func TestDamageIsAFaultThatNamesTheFile(t *testing.T) {
	t.Parallel()
	small, large := newReplica(t), newReplica(t)
	appendMany(small, 0, 20_000, "some-value")
	noise := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	appendMany(large, 0, 1, base64.StdEncoding.EncodeToString(noise))
	flip := func(b []byte) []byte { b[len(b)/2] ^= 1; return b }
	for name, c := range map[string]struct {
		r    *replica
		harm func([]byte) []byte
		want string
	}{
		"flipped": {small, flip, "checksum mismatch"},
		"cut":     {small, func(b []byte) []byte { return b[:len(b)/2] }, "cut short"},
		// Pebble's own report would come minutes later.
		"flipped in a large value": {large, flip, "checksum mismatch in the block"},
	} {
		r, harm := c.r, c.harm
		dir := t.TempDir()
		var fatal atomic.Value
		must(t, os.CopyFS(dir, os.DirFS(r.checkpoint())))
		damaged, err := fsm.Open(dir, options(func(err error) { fatal.Store(err.Error()) }))
		must(t, err)
		defer damaged.Close()
		view, err := damaged.View()
		must(t, err)
		defer view.Close()
		read := func(line string) error {
			_, _, err := view.Run(request(0, line).Commands, 0, new(resp.Writer))
			return err
		}
		must(t, read("XLEN s"))

		// Large values are in a blob file. Without one, the table is harmed.
		blobs, _ := filepath.Glob(filepath.Join(dir, "*.blob"))
		tables, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
		tables = append(blobs, tables...)
		content, err := os.ReadFile(tables[0])
		must(t, errors.Join(err, os.WriteFile(tables[0], harm(content), 0o600)))
		err = read("XRANGE s - +")
		if _, fault := errors.AsType[*store.Fault](err); !fault || !strings.Contains(err.Error(), c.want) || !strings.Contains(fmt.Sprint(fatal.Load()), tables[0]) {
			t.Errorf("%s: got %v, want a fault, and the file named", name, err)
		}
	}
}
