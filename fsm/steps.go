package fsm

import (
	"errors"
	"fmt"
	"runtime/debug"

	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/store"
)

const errTooMuchWork command.LimitError = "ERR this command needs more than the limit of work for one command or transaction; split it, or give it fewer keys, IDs or elements"

// errYields is the refusal of a command that looked small, and was not. Its origin sends it again.
var errYields = errors.New("the log entry has no room for this command")

// A log entry is applied in steps: each command, each run of a waiter, each timer. A step
// that meets a limit half way must leave no trace, or LRANGE and then DEL in a transaction
// could lose a list. That is rare, so nothing is kept to undo it: the whole attempt is
// dropped, and the entry is applied again with that step refused.

// A step is numbered from 1 within its log entry. args say what it is, for a person.
type step struct {
	number int
	args   [][]byte
	// inTransaction is set if args are only one command of the step.
	inTransaction bool
}

// A refusal is why a step is not to run.
type refusal struct {
	cause error
	// work is what was wasted on the attempt that met it.
	work int64
}

// An abort is the value of the panic by which a transaction drops the attempt.
type abort refusal

// steps is an application's record of them.
type steps struct {
	// refusals has those from earlier attempts, by number.
	refusals map[int]refusal
	begun    int
	// present is the innermost step that has not ended.
	present step
	// calling is the number of the step whose command is running. Its timers are steps within it.
	calling int
}

// beginStep returns the step around the new one, for endStep.
func (s *steps) beginStep(args [][]byte) (outer step) {
	s.begun++
	outer, s.present = s.present, step{number: s.begun, args: args}
	return outer
}

func (s *steps) endStep(outer step) { s.present = outer }

// doStep is a step that has no reply. It reports whether it ran.
func (a *application) doStep(args [][]byte, run func()) (ran bool) {
	outer := a.beginStep(args)
	ran = !a.skips()
	if ran {
		run()
	}
	a.endStep(outer)
	return ran
}

// endAttempt, when deferred, turns a panic into a refusal for the next attempt, or an error.
func (a *application) endAttempt(retry *bool, err *error) {
	p := recover()
	if p == nil {
		return
	}
	for _, reply := range a.replies {
		reply.Close()
	}
	if a.meter.IsExhausted() {
		p = abort{a.pastLimit, a.meter.Spent()} // deferred code may have panicked anew
	}
	switch p := p.(type) {
	case *store.Fault:
		*err = p
	case abort:
		a.refusals[a.calling] = refusal(p)
		*retry = true
	default:
		*err = &Crash{Step: a.stepID(), What: a.present.describe(), Cause: fmt.Sprint(p), Stack: debug.Stack()}
	}
}

// describe names a command and its first argument, which is usually the key.
func (s step) describe() string {
	const shownBytes = 100
	if len(s.args) > 0 && string(s.args[0]) == execName {
		return "a transaction"
	}
	var words []string
	for _, arg := range s.args[:min(len(s.args), 2)] {
		words = append(words, string(arg[:min(len(arg), shownBytes)]))
	}
	if s.inTransaction {
		return fmt.Sprintf("the transaction with %q", words)
	}
	return fmt.Sprintf("%q", words)
}

// An allowance decides which commands a log entry still has room for. Those that find none
// yield, and their origins send them again, so that other writes get in between.
type allowance struct {
	meter *meter.Meter
	// wasted is the work of earlier attempts, and largest that of the largest step.
	wasted, largest int64
	// onTrial is set while a command runs that has other requests behind it.
	onTrial bool
	// ranLong is set once a command has finished after more than busyWork. No other is begun
	// then, as one that drops the attempt would have all that work done again.
	ranLong bool
	// pastLimit is the refusal of the present command, should it exhaust the meter.
	pastLimit error
}

const (
	// After busyWork, commands yield if they are likely to be large.
	busyWork = meter.Budget / 8
	// After fullWork beside the largest command, all do.
	fullWork = meter.Budget / 4
	// smallWork is all that a command gets, unless it insists, once one has done busyWork.
	smallWork = meter.Budget / 200
)

func (al *allowance) room() int64 {
	switch spent := al.meter.Spent() + al.wasted; {
	case spent < busyWork:
		return command.WorkBudget
	case spent-al.largest < fullWork:
		return command.SmallWork
	default:
		return 0
	}
}

// limit sets the meter for a command that was given so much room. A few arguments can ask
// for much work, so only one that insists, or comes last, gets the whole budget. Any other
// that proves long yields, and the leader puts it at the end of a later log entry.
func (al *allowance) limit(room int64) {
	units, pastLimit := int64(meter.Budget), error(errTooMuchWork)
	switch {
	case room < command.WorkBudget && al.largest >= busyWork:
		units, pastLimit = smallWork, errYields
	case al.onTrial:
		units, pastLimit = busyWork, errYields
	}
	al.pastLimit = pastLimit
	al.meter.Limit(units)
}
