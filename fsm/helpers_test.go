package fsm_test

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/internal/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const startMicros = 1_700_000_000_000_000

// A replica is a machine with a log of one origin's requests.
type replica struct {
	*fsm.Machine
	t testing.TB
	// entry holds the time and flags of the next log entries.
	entry           fsm.Entry
	log             [][]byte
	sequence        uint64
	discardsReplies bool
}

func options(fatal func(error)) store.Options {
	return store.Options{Log: slog.New(slog.DiscardHandler), Fatal: fatal}
}

func newReplica(t testing.TB) *replica {
	m, err := fsm.Open(t.TempDir(), options(func(err error) { t.Error(err) }))
	must(t, err)
	t.Cleanup(m.Close)
	return &replica{Machine: m, t: t, entry: fsm.Entry{Behaviour: fsm.BehaviourVersion, TimeMicros: startMicros}}
}

// newUnmeteredReplica is for the limits of behaviour version 3, by which its log entries are replayed.
func newUnmeteredReplica(t testing.TB) *replica {
	r := newReplica(t)
	r.entry.Behaviour = command.FirstRelease
	return r
}

func commands(pipeline ...[]string) fsm.Commands {
	c := fsm.Commands{Protocol: resp.RESP2}
	for _, args := range pipeline {
		var encoded [][]byte
		for _, arg := range args {
			encoded = append(encoded, []byte(arg))
		}
		c.Add(encoded)
	}
	return c
}

func request(id uint64, lines ...string) fsm.Request {
	var pipeline [][]string
	for _, line := range lines {
		pipeline = append(pipeline, strings.Fields(line))
	}
	return fsm.Request{ID: id, Commands: commands(pipeline...)}
}

func (r *replica) batch(requests ...fsm.Request) []byte {
	r.sequence++
	return fsm.Batch{Origin: 1, Sequence: r.sequence, Requests: requests}.Encode()
}

// apply is applyOnly, and then accepts every offer, as a node whose clients are all there.
func (r *replica) apply(batches ...[]byte) (outcomes []fsm.Outcome) {
	r.t.Helper()
	for news := r.applyOnly(batches...); ; {
		var answers []fsm.Request
		for _, o := range news {
			if o.Kind == fsm.Offered {
				answers = append(answers, accept(o))
			} else {
				outcomes = append(outcomes, o)
			}
		}
		if answers == nil {
			return outcomes
		}
		news = r.applyOnly(r.batch(answers...))
	}
}

func accept(offered fsm.Outcome) fsm.Request {
	return fsm.Request{Kind: fsm.Accept, ID: offered.Request, Offer: offered.Offer}
}

// applyOnly applies one log entry.
func (r *replica) applyOnly(batches ...[]byte) []fsm.Outcome {
	r.t.Helper()
	entry := r.entry
	entry.Batches = batches
	r.log = append(r.log, entry.Encode())
	applied, err := r.Apply(uint64(len(r.log)), entry.Encode(), func(fsm.Origin) bool { return !r.discardsReplies })
	must(r.t, err)
	var outcomes []fsm.Outcome
	for _, origin := range slices.Sorted(maps.Keys(applied.Receipts)) {
		outcomes = append(outcomes, applied.Receipts[origin].Outcomes...)
	}
	return outcomes
}

// follow applies the log entries that another replica has and this one has not.
func (r *replica) follow(leader *replica) {
	for _, data := range leader.log[len(r.log):] {
		r.log = append(r.log, data)
		_, err := r.Apply(uint64(len(r.log)), data, func(fsm.Origin) bool { return !r.discardsReplies })
		must(r.t, err)
	}
}

func parse(t testing.TB, encoded []byte) (values []client.Value) {
	t.Helper()
	for r := bufio.NewReader(bytes.NewReader(encoded)); ; {
		if _, err := r.Peek(1); err != nil {
			return values
		}
		v, err := client.Read(r)
		must(t, err)
		values = append(values, v)
	}
}

// replies sends and closes a reply.
func replies(t testing.TB, reply *command.Reply) []client.Value {
	t.Helper()
	defer reply.Close()
	var out resp.Writer
	if reply != nil {
		must(t, reply.Send(&out))
	}
	return parse(t, out.Take())
}

func describe(t testing.TB, outcomes []fsm.Outcome) (lines []string) {
	for _, o := range outcomes {
		kind := [...]string{fsm.Done: "done", fsm.Parked: "parked", fsm.Served: "served", fsm.Released: "released", fsm.EntryFull: "entry full", fsm.Offered: "offered", fsm.Held: "held",
			fsm.TimedOut: "timed out", fsm.Contested: "contested"}[o.Kind]
		lines = append(lines, fmt.Sprint(o.Request, " ", kind, " ", replies(t, o.Reply)))
	}
	return lines
}

// write runs commands in one log entry, unless one is held, and returns the last reply.
func (r *replica) write(lines ...string) client.Value {
	r.t.Helper()
	outcomes := r.apply(r.batch(request(0, lines...)))
	describe(r.t, outcomes[1:])
	values := replies(r.t, outcomes[0].Reply)
	if outcomes[0].Kind == fsm.Held {
		return r.write(lines[outcomes[0].Ran:]...)
	}
	return values[len(values)-1]
}

func (r *replica) view() fsm.View {
	view, err := r.View()
	must(r.t, err)
	return view
}

func (r *replica) read(args ...string) client.Value {
	r.t.Helper()
	return r.readAll(commands(args))[0]
}

func (r *replica) readAll(reads fsm.Commands) []client.Value {
	r.t.Helper()
	view := r.view()
	defer view.Close()
	var out resp.Writer
	_, _, err := view.Run(reads, r.entry.TimeMicros, &out)
	must(r.t, err)
	return parse(r.t, out.Take())
}

func (r *replica) digest() string {
	view := r.view()
	defer view.Close()
	digest, err := view.Digest(r.t.Context())
	must(r.t, err)
	return digest
}

func (r *replica) checkpoint() string {
	files, err := r.Files()
	must(r.t, err)
	defer files.Close()
	dir := filepath.Join(r.t.TempDir(), "checkpoint")
	_, err = files.Checkpoint(dir)
	must(r.t, err)
	return dir
}

// restart loses all but a checkpoint, which may be "", and replays the whole log.
func (r *replica) restart(checkpoint string) {
	dir := r.t.TempDir()
	if checkpoint != "" {
		must(r.t, os.CopyFS(dir, os.DirFS(checkpoint)))
	}
	must(r.t, r.Load(dir))
	for i, data := range r.log {
		_, err := r.Apply(uint64(i+1), data, func(fsm.Origin) bool { return false })
		must(r.t, err)
	}
}

func expect[T any](t testing.TB, got T, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Fatalf("got  %.500s\nwant %.500s", text, want)
	}
}
