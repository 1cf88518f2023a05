package lua

import (
	"fmt"
	"math"
)

// Limits are what one run may use.
type Limits struct {
	Steps int64
	// MemoryBytes bounds what the run holds at one time. More than 256 MiB counts as that.
	MemoryBytes int64
	// OnSteps, if it is set, is told of all steps in batches. It may panic to end the run.
	OnSteps func(steps int)
}

// A Resource is something that Limits bound.
type Resource string

// The resources.
const (
	Steps  Resource = "steps"
	Memory Resource = "bytes of memory"
)

// A LimitError ends a run that has passed a limit. No script can catch it.
type LimitError struct {
	Resource Resource
	Limit    int64
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the script passed its limit of %d %s", e.Limit, e.Resource)
}

// The prices of work, in steps. Replicas must agree on them, so changing one changes the behaviour version.
const (
	// ScannedBytesPerStep is for code that looks at each byte, and CopiedBytesPerStep for copying or comparing in bulk.
	ScannedBytesPerStep = 2
	CopiedBytesPerStep  = 32
	// FormatSteps is for printing a number.
	FormatSteps = 24

	allocatedBytesPerStep = 16

	allocationSteps = 6
	callSteps       = 3
	insertSteps     = 4
	rehashSteps     = 8
	errorSteps      = 300

	stepsPerBatch = 4096
)

// The prices of memory, in bytes. They are close to what Go uses on a 64-bit processor.
const (
	valueBytes     = 16
	slotBytes      = 40
	tableBytes     = 80
	functionBytes  = 48
	goClosureBytes = 160 // for what a Func refers to besides values
	cellBytes      = 24
	frameBytes     = 48
	threadBytes    = 128
	stringBytes    = 8 // for rounding, beyond its length
)

// A budget counts a run's steps and memory.
type budget struct {
	limits    Limits
	exhausted *LimitError

	// fuel is what is left of the current batch of steps, and granted is what that batch had at its start.
	fuel, granted int
	settled       int64

	// usedBytes is what was reachable at the last census, plus all that was allocated since.
	usedBytes int64
	// bufferedBytes is the part of that in buffers, which no census can reach.
	bufferedBytes int64
	// censusAtBytes is the use at which the next census is due.
	censusAtBytes int64
}

func unlimited() budget {
	return newBudget(Limits{Steps: math.MaxInt64, MemoryBytes: math.MaxInt64})
}

func newBudget(limits Limits) budget {
	limits.MemoryBytes = min(limits.MemoryBytes, maxStringBytes)
	b := budget{limits: limits}
	b.setLiveBytes(0)
	return b
}

// Charge counts steps, and ends the run if they pass its limit. Call it before doing the work.
func (b *budget) Charge(steps int) {
	b.fuel -= steps
	if b.fuel < 0 {
		b.settle()
	}
}

// Steps returns the steps of the run so far.
func (b *budget) Steps() int64 { return b.settled + int64(b.granted-b.fuel) }

// settle ends a batch of steps, and starts the next.
func (b *budget) settle() {
	steps := min(int64(b.granted-b.fuel), b.limits.Steps-b.settled)
	isExhausted := b.Steps() > b.limits.Steps
	b.settled += steps
	b.granted = int(min(stepsPerBatch, b.limits.Steps-b.settled))
	if b.isCensusDue() {
		b.granted = 0 // so that the machine stops before its next instruction
	}
	b.fuel = b.granted
	if b.limits.OnSteps != nil {
		b.limits.OnSteps(int(steps))
	}
	if isExhausted {
		b.exhaust(Steps, b.limits.Steps)
	}
}

func (b *budget) exhaust(resource Resource, limit int64) {
	b.exhausted = &LimitError{Resource: resource, Limit: limit}
	panic(b.exhausted)
}

// Allocate counts memory and the work of filling it, and ends the run if that passes a limit. Call it before allocating.
func (b *budget) Allocate(bytes int) {
	b.hold(bytes)
	b.Charge(allocationSteps + bytes/allocatedBytesPerStep)
}

// hold counts memory alone.
func (b *budget) hold(bytes int) {
	if int64(bytes) > b.limits.MemoryBytes-b.usedBytes {
		b.exhaust(Memory, b.limits.MemoryBytes)
	}
	b.usedBytes += int64(bytes)
	if b.granted > 0 && b.isCensusDue() {
		b.settle()
	}
}

// UsedBytes returns the memory that the run is counted as holding, which may include garbage.
func (b *budget) UsedBytes() int64 { return b.usedBytes }

func (b *budget) isCensusDue() bool { return b.usedBytes > b.censusAtBytes }

// setLiveBytes records the result of a census. The next is due when a quarter of the remaining room is gone, so that
// garbage takes little of the room from a large allocation.
func (b *budget) setLiveBytes(live int64) {
	limit := b.limits.MemoryBytes
	b.usedBytes = live + b.bufferedBytes
	b.censusAtBytes = b.usedBytes + max((limit-b.usedBytes)/4, limit/32)
}
