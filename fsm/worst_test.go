// The race detector would make this slow, and distort the times that it compares.
//go:build !race

package fsm_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/meter"
)

var worstItems = flag.Int("worst-items", 3000, "the size of the keys and argument lists with which each command is tried at its worst")

// A worstGroup prepares the worst case for a group of commands whose placeholders have their own meanings.
type worstGroup struct {
	// setup returns the commands that add item number i, counted from 1, to the group's keys.
	setup func(i int) []string
	// value returns a costly value for the placeholder form[at], which has appeared seen times. If it has
	// none, the usual value is taken.
	value func(w *worstCase, spec *command.Spec, form []string, at, seen int) (value string, ok bool)
}

var worstGroups = map[string]worstGroup{
	"hash": worstHash, "set": worstSet, "sorted-set": worstSortedSet, "scripting": worstScript,
	"string": worstString, "bitmap": worstString,
}

// A worstCase is a state in which there is much of everything, and the log's cost of commands on it.
type worstCase struct {
	*replica
	items      int
	checkpoint string
	index      uint64
}

func newWorstCase(t *testing.T, items int) *worstCase {
	w := &worstCase{replica: newReplica(t), items: items}
	w.write("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g ACK-TIMEOUT 1000000 MAX-DELIVERIES 5 DEAD-LETTER dead", "SET big "+strings.Repeat("7", 20*items))
	value := strings.Repeat("v", 100)
	var lines []string
	for i := 1; i <= items; i++ {
		lines = append(lines, fmt.Sprint("XADD s ", i, " f ", value), "RPUSH l "+value, fmt.Sprint("SET k", i, " 1"))
		for _, name := range slices.Sorted(maps.Keys(worstGroups)) {
			if setup := worstGroups[name].setup; setup != nil {
				lines = append(lines, setup(i)...)
			}
		}
		if i%50 == 0 {
			lines = append(lines, fmt.Sprint("XGROUP CREATECONSUMER s g c", i), "Q.ADD s DELAY 1000000 f v", "XREADGROUP GROUP g w COUNT 45 STREAMS s >",
				fmt.Sprint("XADD dead * f v q-stream s q-group g q-id ", i, " q-deliveries 1 q-reason fatal"))
		}
		if i%1000 == 0 {
			lines = append(lines, fmt.Sprint("XGROUP CREATE s other", i, " 0"))
		}
		if i%500 == 0 || i == items {
			w.write(lines...)
			lines = nil
		}
	}
	w.write("RPUSH l last", "SET text "+strings.Repeat("abc", min(items, 5000)/10), "SET "+strings.Repeat("a", min(items, command.MaxNameBytes))+" v")
	w.checkpoint, w.index = w.replica.checkpoint(), w.Progress().Index
	return w
}

// fill gives each placeholder of a form the value that is likely to cost most.
func (w *worstCase) fill(spec *command.Spec, form []string) []string {
	w.t.Helper()
	args, seen := strings.Fields(spec.Title()), map[string]int{}
	key := map[string]string{"stream": "s", "list": "l", "string": "big"}[spec.Group]
	if key == "" {
		key = "s"
	}
	if strings.HasPrefix(spec.Name, "incr") || strings.HasPrefix(spec.Name, "decr") {
		key = "k1" // the long string is no number
	}
	for at, word := range form {
		seen[word]++
		if valueOf := worstGroups[spec.Group].value; valueOf != nil && isPlaceholder(word) {
			if value, ok := valueOf(w, spec, form, at, seen[word]); ok {
				args = append(args, value)
				continue
			}
		}
		// IDs and keys go to and fro, so that no two neighbours share a page.
		scattered := seen[word]*7919%w.items + 1
		value, known := map[string]string{
			"group": "g", "consumer": "w", "field": "f", "value": "1", "element": "last", "pivot": "last", "producer": "p", "text": "failed", "token": "1:1",
			"source": "l", "destination": "l", "new-key": "l", "dead-letter-key": "dead", "digest": strings.Repeat("0", 16), "type": "string",
			"start": "0", "end": "+", "stop": "-1", "index": fmt.Sprint(w.items / 2), "rank": "1", "cursor": "0", "threshold": "1", "amount": "1", "deliveries": "1",
			"min-idle-ms": "0", "min-ms": "1", "max-ms": "2", "ms": "1", "seconds": "1", "timeout-seconds": "1",
			"unix-ms": "1", "unix-seconds": "1", "seen-unix-ms": "1", "active-unix-ms": "1",
			"pattern": "*[" + strings.Repeat("b", 1000) + "]", "last-id": "99999999", "id": fmt.Sprint(scattered), "key": key,
			"count": fmt.Sprint(w.items), "n": fmt.Sprint(w.items), "length": "0",
		}[word]
		switch {
		case !isPlaceholder(word):
			value = word
		case !known:
			w.t.Fatalf("%s has a new placeholder %q: give it a costly value", spec.Title(), word)
		case word == "count" && at+1 < len(form) && (form[at+1] == "id" || form[at+1] == "key"):
			value = fmt.Sprint(countOf(form[at+1:], form[at+1]))
		case word == "key" && seen[word] > 1 && spec.Group != "stream":
			value = fmt.Sprint([]string{"k", "absent"}[seen[word]%2], scattered)
			if spec.Group == "list" {
				value = fmt.Sprint("absent", scattered)
			}
		case word == "key" && at > 0 && form[at-1] == "DEAD-LETTER":
			value = "dead"
		case word == "start" && spec.Name == "xrevrange", word == "id" && at > 0 && form[at-1] == "key" && spec.Is(command.Blocking):
			value = "0"
		}
		args = append(args, value)
	}
	return args
}

func countOf(words []string, word string) (n int) {
	for n < len(words) && words[n] == word {
		n++
	}
	return n
}

// A measure is what one log entry cost.
type measure struct {
	cpu   time.Duration
	work  int64
	reply string
}

func (m measure) perUnit() float64 { return float64(m.cpu) / float64(m.work) }

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // that clock is always there
	return time.Duration(now.Nano())
}

// measure applies a request to the state as it was first made.
func (w *worstCase) measure(r fsm.Request) measure {
	if w.Progress().Index != w.index {
		dir := w.t.TempDir()
		must(w.t, os.CopyFS(dir, os.DirFS(w.checkpoint)))
		must(w.t, w.Load(dir))
	}
	entry := w.entry
	entry.Batches = [][]byte{fsm.Batch{Origin: 2, Sequence: 1, Requests: []fsm.Request{r}}.Encode()}
	data := entry.Encode()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := threadTime()
	applied, err := w.Apply(w.index+1, data, func(fsm.Origin) bool { return true })
	m := measure{cpu: threadTime() - began, work: applied.Work}
	must(w.t, err)
	for _, outcome := range applied.Receipts[2].Outcomes {
		if outcome.Reply != nil {
			start, _ := outcome.Reply.Encoded()
			m.reply = fmt.Sprintf("%.60q", start[:min(len(start), 60)])
			outcome.Reply.Close()
		}
	}
	return m
}

// requests returns a command at its worst. Reads reach the log only in a transaction, so
// each goes into one: a few times with long lists of arguments, or very often with short ones.
func (w *worstCase) requests(spec *command.Spec) map[string]fsm.Request {
	requests, terms := map[string]fsm.Request{}, parseSyntax(spec.Syntax)
	long, short := formsOf(terms, w.items), formsOf(terms, 0)
	for i, form := range short {
		var steps [][]string
		if len(long[i]) > len(form) {
			steps = append(steps, w.fill(spec, long[i]))
		}
		steps = append(steps, slices.Repeat([][]string{w.fill(spec, form)}, min(w.items/100, command.MaxTransactionCommands-1))...)
		requests[strings.Join(form, " ")] = internal(1, fsm.Exec(nil, commands(steps...), len(steps)))
	}
	return requests
}

// argumentError matches the quoted reply of a transaction whose first command could not be parsed.
var argumentError = regexp.MustCompile(`^"\*\d+\\r\\n-ERR (syntax|wrong number|value is not|Invalid stream ID)`)

// The budget bounds a command's time only if the meter sees all that it does. So no command
// may take far longer for each unit than plain writes do. The table is walked, and a new
// command is tried by its Syntax. With -v and -worst-items 250000 it shows the real times.
func TestTheMeterSeesWhatEachCommandDoesAtItsWorst(t *testing.T) {
	const tolerance, attempts = 8, 3
	w := newWorstCase(t, *worstItems)
	pairs := []string{"MSET"}
	for i := range min(w.items, command.MaxMSetKeys/2) {
		pairs = append(pairs, fmt.Sprint("new", i), "v")
	}
	plain := w.measure(fsm.Request{Commands: commands(pairs)})
	t.Logf("MSET takes %.0f ns for each unit", plain.perUnit())
	isMetered := func(m measure) bool {
		return m.cpu < plain.cpu/2 || m.perUnit() < tolerance*plain.perUnit()
	}
	for _, spec := range leaves(fsm.Specs()) {
		wasAccepted := false
		for form, r := range w.requests(spec) {
			m := w.measure(r)
			wasAccepted = wasAccepted || !argumentError.MatchString(m.reply)
			for attempt := 1; attempt < attempts && !isMetered(m); attempt++ {
				m = w.measure(r) // the collector may have borrowed its thread
			}
			report := t.Logf
			if !isMetered(m) || m.work > meter.Budget*11/10 {
				report = t.Errorf
			}
			report("%5d ms %4.0f ns/unit  %s %.70s: %s", m.cpu.Milliseconds(), m.perUnit(), spec.Title(), form, m.reply)
		}
		if !wasAccepted {
			t.Errorf("%s refused the arguments of every form, so it was not tried: mend its Syntax, or fill", spec.Title())
		}
	}
}

// leaves returns the commands and subcommands that have a handler.
func leaves(specs []*command.Spec) (all []*command.Spec) {
	for _, spec := range specs {
		if spec.Run != nil {
			all = append(all, spec)
		}
		all = append(all, leaves(spec.Subcommands)...)
	}
	return all
}
