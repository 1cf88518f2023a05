// Package failpoint lets the fault suite crash a node at a chosen place, move its clock, or
// switch on a deliberate defect. The product calls it at named points.
//
// It works only in a build with the tag "failpoints". In any other its functions are empty,
// and the compiler removes them and the code that they guard.
//
// Two more tags change constants. "tinyentries" leaves so little room for work in a log entry
// that commands are often put off to a later one, and "nextrelease" raises the behaviour version.
package failpoint

// A CrashPoint is a place where a node can be made to die.
type CrashPoint string

// The crash points.
const (
	BeforeSnapshotIsPublished CrashPoint = "snapshot-captured"
	BeforeLogIsCompacted      CrashPoint = "snapshot-published"
	WhileSendingSnapshot      CrashPoint = "snapshot-sending"
	WhileReceivingSnapshot    CrashPoint = "snapshot-receiving"
	BeforeLogIsReset          CrashPoint = "install-published"
	BeforeStateIsSwitched     CrashPoint = "install-log-reset"
	BeforeSegmentIsListed     CrashPoint = "segment-created"
	BeforeSegmentIsLonger     CrashPoint = "segment-grown"
	// WhileLogIsWritten is the point of TearWrite.
	WhileLogIsWritten CrashPoint = "log-writing"
)

// A Switch changes how a node behaves for as long as it runs. It is set when the program is linked.
type Switch string

// SwitchesVariable is for the linker's -X flag. It takes Switches, separated by commas.
const SwitchesVariable = "quorill/internal/failpoint.switches"

// FrequentSnapshots takes a snapshot for each MiB of log.
const FrequentSnapshots Switch = "frequent-snapshots"

// The deliberate defects, which show that the fault suite notices what it should.
const (
	// NoFsync leaves log entries unsynced.
	NoFsync Switch = "no-fsync"
	// TrustTornWrites takes an append to the log for whole if its first sector is there.
	TrustTornWrites Switch = "trust-torn-writes"
	// UncheckedReads has a leader serve reads without asking a majority.
	UncheckedReads Switch = "unchecked-reads"
	// Reapply applies a batch again if it is sent again.
	Reapply Switch = "reapply"
	// BlindWatch runs a transaction although a watched key has changed.
	BlindWatch Switch = "blind-watch"
	// NoDeadLetter loses one dead letter in seven.
	NoDeadLetter Switch = "no-dead-letter"
	// LateElection waits seconds before it replaces a silent leader.
	LateElection Switch = "late-election"
)

// The fault suite controls a running node through files.
const (
	// ControlVariable is the environment variable that names the directory of those files.
	ControlVariable = "QUORILL_FAILPOINTS_DIR"
	// ClockFile holds the clock's offset, as a Go duration.
	ClockFile = "clock"
)

// File is the name of the file whose presence arms a crash point, for one crash.
func (p CrashPoint) File() string { return "crash-" + string(p) }
