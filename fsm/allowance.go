package fsm

import (
	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/store"
	"quorill/internal/failpoint"
)

const errTooMuchWork command.LimitError = "ERR this command needs more than the limit of work for one command " +
	"or transaction; split it, or give it fewer keys, IDs or elements"

// These thresholds are in the meter's units.
const (
	// Once a log entry has done busyWork, commands yield if they are likely to be large.
	busyWork = meter.Budget / 8
	// Once it has done fullWork, not counting its largest command, all commands yield.
	fullWork = meter.Budget / 4
	// Once one command has done busyWork, others without priority get only smallWork.
	smallWork = meter.Budget / 200
)

// An allowance decides which commands a log entry still has room for. Those that find none yield,
// and their origins send them again, so that other writes get in between.
//
// It limits a command in two ways. Its room, the command.Call.WorkRoom, is a number of items: a
// handler that knows it will need more yields before it starts, which costs nothing. Its limit on the
// meter is in the meter's units, and stops it half way, which costs the attempt.
type allowance struct {
	rules rules
	// index is that of the log entry.
	index uint64
	// meter is nil under the rules of the first release, which go by estimates instead.
	meter     *meter.Meter
	estimates estimates

	// wastedWork is that of earlier attempts, and largestWork that of the largest command so far.
	wastedWork, largestWork int64
	// hadLongCommand is set once a request's command has finished after more than busyWork. No
	// other is begun then: if that one dropped the attempt, the long one would run again.
	hadLongCommand bool

	// The fields below are about the command that is running.

	// yieldsIfLong is set for a request's command that has no right to the whole budget.
	yieldsIfLong bool
	// spentAtClientCommand is the meter's reading when a request's command began.
	spentAtClientCommand int64
	// causeIfExhausted is that of the command's refusal, should it reach its limit on the meter.
	causeIfExhausted error
	// hasWholeBudget is set if it does not yield at that limit. spentAtLimit is the meter's reading
	// when the limit was set.
	hasWholeBudget bool
	spentAtLimit   int64
}

func newAllowance(tx *store.Tx, r rules, index uint64) allowance {
	al := allowance{rules: r, index: index, estimates: estimates{tx: tx, rules: r}}
	if r.isMetered() {
		al.meter = meter.New()
	}
	return al
}

// room returns how many items the next command may handle, going by the log entry's work so far.
func (al *allowance) room() int64 {
	if !al.rules.isMetered() {
		return al.estimates.room()
	}
	if room, isTiny := al.tinyRoom(); isTiny {
		return room
	}
	work := al.meter.Spent() + al.wastedWork
	switch {
	case work < busyWork:
		return command.WorkBudget
	case work-al.largestWork < fullWork:
		return command.SmallWork
	default:
		return 0
	}
}

// tinyRoom is the room in the fault suite's build, which makes one log entry in sixteen fill after a
// few commands, so that yielding is common. If all entries did, its load could not be served.
func (al *allowance) tinyRoom() (room int64, isTiny bool) {
	const oneIn, tinyBusyWork, tinyFullWork = 16, 1000, 2000
	if failpoint.EntryDivisor == 1 || al.index%oneIn != 0 || al.meter.Spent() <= tinyBusyWork {
		return 0, false
	}
	if al.meter.Spent() > tinyFullWork {
		return 0, true
	}
	return command.SmallWork, true
}

// roomForClientCommand is room for a request's command.
func (al *allowance) roomForClientCommand(hasPriority bool) int64 {
	switch {
	case hasPriority:
		return command.WorkBudget
	case al.hadLongCommand:
		return 0
	default:
		return al.room()
	}
}

// roomForWaiter is room for the retry of a waiter, which yields only if the log entry is full.
func (al *allowance) roomForWaiter() int64 {
	if al.rules.limitsWaiters() && al.room() == 0 {
		return 0
	}
	return command.WorkBudget
}

// beginClientCommand and endClientCommand go around a request's command.
//
// A few arguments can ask for much work, so only a command that has priority, or whose request ends
// the log entry, may use the whole budget. Any other that proves long yields, and the leader puts it
// at the end of a later log entry.
func (al *allowance) beginClientCommand(mayRunLong bool) {
	al.yieldsIfLong = !mayRunLong
	al.spentAtClientCommand = al.meter.Spent()
}

func (al *allowance) endClientCommand() {
	al.yieldsIfLong = false
	if al.meter.Spent()-al.spentAtClientCommand > busyWork {
		al.hadLongCommand = true
	}
}

// admit reports whether the log entry has room for a command. If so, it sets the command's limit on
// the meter, and charges for its arguments. If not, it sets c.Yielded.
func (al *allowance) admit(spec *command.Spec, c *command.Call) bool {
	const commandWork, argumentWork = 8 * meter.Step, 2 * meter.Step
	if !al.rules.isMetered() {
		return al.estimates.admit(spec, c)
	}
	// A transaction's commands share its limit. Other internal commands bound themselves, and
	// nobody would send them again in parts.
	boundsItself := spec.Is(command.Internal) && spec.Name != execName
	if !c.InTransaction && !boundsItself {
		yielded := c.YieldIfOver(min(int64(len(c.Args)), command.WorkBudget))
		if yielded {
			return false
		}
		al.limitMeter(c.WorkRoom)
	}
	al.meter.Charge(commandWork + argumentWork*len(c.Args))
	return true
}

// limitMeter sets the limit for a command that was given so much room.
func (al *allowance) limitMeter(room int64) {
	al.spentAtLimit = al.meter.Spent()
	al.hasWholeBudget = false
	switch {
	case room < command.WorkBudget && al.largestWork >= busyWork:
		al.meter.Limit(smallWork)
		al.causeIfExhausted = errYields
	case al.yieldsIfLong:
		al.meter.Limit(busyWork)
		al.causeIfExhausted = errYields
	default:
		al.meter.Limit(meter.Budget)
		al.causeIfExhausted = errTooMuchWork
		al.hasWholeBudget = true
	}
}

// beginScript notes that the running command is a script, or has come to one.
func (al *allowance) beginScript() {
	if al.hasWholeBudget {
		al.causeIfExhausted = errScriptWork
	}
}

// earn raises the running command's limit by so many units, if it may use the whole budget. It then
// has at most one budget left, and can do at most maxWork in all.
func (al *allowance) earn(units, maxWork int64) {
	if al.hasWholeBudget {
		done := al.meter.Spent() - al.spentAtLimit
		al.meter.Limit(min(al.meter.Left()+units, meter.Budget, maxWork-done))
	}
}

// endCommand lifts the limit of a command that began when the meter read spentBefore, and returns
// its work.
func (al *allowance) endCommand(c *command.Call, spentBefore int64) (work int64) {
	al.meter.Unlimit()
	work = al.meter.Spent() - spentBefore
	al.largestWork = max(al.largestWork, work)
	al.estimates.items += c.Work
	return work
}

// exhaustion returns the refusal for the running command, if it has passed its limit on the meter.
func (al *allowance) exhaustion() (r refusal, isExhausted bool) {
	return refusal{cause: al.causeIfExhausted, wastedWork: al.meter.Spent()}, al.meter.IsExhausted()
}

// costOfAbort returns the work that is wasted if a transaction drops the attempt now, which includes
// loading the waiters again. A full stream may refuse many transactions in a row, so a cheap refusal
// must count as cheap, and leave the log entry room for others.
func (al *allowance) costOfAbort(exec *command.Call, waiterCount int) int64 {
	if !al.rules.isMetered() {
		return al.estimates.costOfAbort(exec, waiterCount)
	}
	return al.meter.Spent() + meter.Lookup*int64(waiterCount)
}

// addWasted counts the work of an earlier attempt, as that of the command which dropped it.
func (al *allowance) addWasted(work int64) {
	al.wastedWork += work
	al.largestWork = max(al.largestWork, work)
}

// totalWork returns the work of all attempts so far, in the meter's units.
func (al *allowance) totalWork() int64 {
	if !al.rules.isMetered() {
		return al.estimates.items * meter.Item
	}
	return al.meter.Spent() + al.wastedWork
}
