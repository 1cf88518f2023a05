package fsm

import (
	"errors"
	"fmt"
)

// A log entry is applied in steps: each command or transaction, each retry of a waiter, each timer.
// Steps have the same numbers on every replica and in every attempt, so they can be named: by a
// refusal, or by an operator who has one skipped (skips.go).
//
// A step that meets a limit half way must leave no trace, or LRANGE and then DEL in a transaction
// could lose a list. That is rare, so usually nothing is kept to undo a step. Instead it panics, the
// whole attempt is dropped, and the log entry is applied again with that step refused. Only scripts
// are undone often enough to be given a savepoint at times (compound.go).

// A step is one unit of a log entry's work.
type step struct {
	// number counts from 1 within the log entry.
	number int
	// args say what it is, for a person.
	args [][]byte
	// inTransaction is set if args are only one command of the step.
	inTransaction bool
}

// describe names a step's command and its first argument, which is usually the key.
func (s step) describe() string {
	const shownBytes = 100
	if len(s.args) > 0 && string(s.args[0]) == execName {
		return "a transaction"
	}
	var words []string
	args := unwrapped(s.args)
	for _, arg := range args[:min(len(args), 2)] {
		words = append(words, string(arg[:min(len(arg), shownBytes)]))
	}
	if s.inTransaction {
		return fmt.Sprintf("the transaction with %q", words)
	}
	return fmt.Sprintf("%q", words)
}

// A refusal says why a step's command is not to run in later attempts.
type refusal struct {
	// cause is errYields, errHeld, or the error to reply with.
	cause error
	// wastedWork is what the dropped attempt cost.
	wastedWork int64
}

// These causes of a refusal reach no client. The origin sends the command again.
var (
	// errYields is for a command that looked small, and was not.
	errYields = errors.New("the log entry has no room for this command")
	// errHeld is for a transaction or a script with a command that must wait for an offer.
	errHeld = errors.New("held")
)

// An abort is the value of the panic by which a command drops the attempt.
type abort refusal

// steps numbers the steps of one attempt, and knows which are refused or to be skipped. Steps nest:
// the waiters that a command serves, and the timers that it fires, are steps within it.
type steps struct {
	// refusals has those from earlier attempts, by step number. All attempts share it.
	refusals map[int]refusal
	skipper  skipper

	// count is the number of steps that have begun.
	count int
	// current is the innermost step that has not ended.
	current step
	// commandStep is the number of the step whose command is running. That is the one to refuse,
	// even if the limit is met in a timer within it.
	commandStep int
}

// begin starts a step. It returns the step around it, for end.
func (s *steps) begin(args [][]byte) (outer step) {
	outer = s.current
	s.count++
	s.current = step{number: s.count, args: args}
	return outer
}

func (s *steps) end(outer step) { s.current = outer }

// run is a whole step that has no reply. It reports whether it ran, rather than being skipped.
func (s *steps) run(args [][]byte, work func()) (ran bool) {
	outer := s.begin(args)
	ran = !s.isToBeSkipped()
	if ran {
		work()
	} else {
		s.skip()
	}
	s.end(outer)
	return ran
}

// beginCommand notes that the current step's command is about to run. It returns the refusal, if
// an earlier attempt has made one.
func (s *steps) beginCommand() (r refusal, isRefused bool) {
	s.commandStep = s.current.number
	r, isRefused = s.refusals[s.commandStep]
	return r, isRefused
}

// refuseCommand has later attempts refuse the command that was running.
func (s *steps) refuseCommand(r refusal) { s.refusals[s.commandStep] = r }

// noteTransactionCommand records which command the current step, a transaction, has come to, so
// that a crash can name it.
func (s *steps) noteTransactionCommand(args [][]byte) {
	s.current.args = args
	s.current.inTransaction = true
}

func (s *steps) currentID() StepID { return s.skipper.idOf(s.current) }

// isToBeSkipped reports whether the operator has named the current step. If so, the caller calls
// skip in place of running it.
func (s *steps) isToBeSkipped() bool { return s.skipper.isNamed(s.current) }

func (s *steps) skip() { s.skipper.record(s.current) }
