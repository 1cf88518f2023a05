package history

// A Stage is where a ScriptedQueue keeps a job.
type Stage string

// A job passes through the stages in this order.
const (
	Waiting Stage = "waiting" // in a list
	Active  Stage = "active"  // in a sorted set, and also in a set
	Done    Stage = "done"    // in a hash
)

// A ScriptRun is what one run of a ScriptedQueue's script did. The script adds it to a journal, and replies with it.
type ScriptRun struct {
	// Call is the Job of the Advance that ran the script.
	Call string `json:"call"`
	// Number counts the runs that have begun, up to this one.
	Number int `json:"number"`
	// Job was moved To a stage. Both are empty if there was nothing to do.
	Job string `json:"job"`
	To  Stage  `json:"to"`
	// Micros is what TIME gave.
	Micros string `json:"micros"`
}

// A QueueState is all the keys of a ScriptedQueue at one moment.
type QueueState struct {
	// The script counts a run as Begun with its first write, and as Ended with its last.
	Begun, Ended int
	// Jobs has the jobs in each stage. Those that are Waiting come oldest first.
	Jobs map[Stage][]string
	// ActiveSet is the set that repeats the Active jobs, for the script to pick from.
	ActiveSet []string
}
