// Package stream owns Redis's streams and consumer groups: the X commands and the stored layout.
// It has no clock, and each command saves what it changes, so the layout depends on the commands and
// their times alone, never on how they were batched.
//
// It knows nothing of ack timeouts, priorities, retention or dead letters. Package queue adds those by
// implementing the interfaces in layer.go, and must not be imported here. What this package exports
// is for that package to use.
//
// Under a key's prefix:
//
//	m                         the stream's own record (see Stream)
//	e, b, h                   the entries (see paged.Sequence)
//	g name                    a group's record (see Group)
//	G group c name            a consumer's number
//	G group n consumer        a consumer's record
//	G group p page            the group's pending entries (see Delivery)
//	G group q consumer page   the IDs pending for one consumer
//	G group t page            the pending IDs by idle time (see IdleIndex)
//	G group b page            the pending IDs of which the group has its own copy
//	G group B id              the fields of one of those
//	i                         the settings and counters of IDMP
//	I k hash                  the entry that a producer's idempotent ID made
//	I p producer              a producer
//	I q producer page         its idempotent IDs, oldest first
//	I t page                  the producers, by when each has something to forget
//
// Package queue lists the further keys that it keeps under the same prefixes.
package stream
