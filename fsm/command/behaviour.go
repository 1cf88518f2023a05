package command

// A behaviour version numbers the rules by which commands are applied. Each log entry carries one,
// and is always replayed by the rules under which it was written.
const (
	// FirstRelease is the behaviour version of release 0.1.0, and the lowest that this build writes.
	//
	// Lower versions were never released. However, 0.1.0 stamps log entries with version 1 until
	// every founder of a new cluster has answered, and those entries can hold client commands.
	// Version 1 knows only plain streams. Code that tests for a version below FirstRelease exists
	// to replay such entries, and for nothing else.
	FirstRelease = 3

	// SafeDelivery is the behaviour version that counts work with the meter. From it on, a blocked
	// command takes an item only once its client is known to be connected, a policy gives up only
	// on entries that failed by themselves, and retention keeps what nobody has read.
	SafeDelivery = 4
)

// ErrNotUpgraded answers a command that some member's build would not know.
const ErrNotUpgraded Error = "ERR this command or option needs a newer release on every node: upgrade and start them all"
