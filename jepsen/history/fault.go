package history

import "time"

// A Fault is the record of one fault that the nemesis applied, and then healed.
type Fault struct {
	Name, Detail string
	Start, End   time.Duration
	// Missed is set if the fault did not come about, as when no node reached a crash point.
	Missed bool
	// Bounded is set if the nodes that it does not affect must serve within MaxPause. That holds for some kinds of
	// fault, when they are applied to a healthy cluster with no other fault at the same time.
	Bounded bool
	Impact
}

// Impact says where a fault may rightly cause errors.
type Impact struct {
	// Nodes has a bit for each node that was stopped, cut off or harmed.
	Nodes uint
	// Lasting marks harm that may show at any later time.
	Lasting bool
	// FillsDisk lets any node refuse new data.
	FillsDisk bool
}

// A Downtime is a time in which a node certainly ran no code: it was frozen or dead.
type Downtime struct {
	Node       int
	Start, End time.Duration
}
