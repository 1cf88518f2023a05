// Package stream owns streams and their consumer groups: the commands and the
// stored layout. It has no clock and keeps nothing between commands, so the
// layout depends on the commands alone, never on how they were batched.
//
// Under a key's prefix:
//
//	m                    the stream's counters and IDs
//	e page               entries, packed into pages
//	b id                 the fields of an entry too large for its page
//	h level index        a tree of what XDEL removed from each page
//	g name               a group
//	G group c name       a consumer's number
//	G group n consumer   a consumer
//	G group p page       the group's pending entries
//	G group q consumer page   the IDs pending for one consumer
//	G group t page       the pending IDs by idle time, once a read has used CLAIM or there is a policy
//	G group r page       under a policy, the pending IDs to deliver again, in order
//	G group x page       those that are to be dead letters
//	G group s page       the consumers, by how long they have been silent
//	G group b page       the pending IDs that were redriven
//	G group B id         the fields of one of those
//	n                    the key's name, once it needs any of the next four
//	d page               the tickets of delayed entries
//	D ticket             the fields of a delayed entry
//	l page               the IDs for retention to look at again
//	r page               the ranges of IDs that groups read before their cursors were moved
//	i                    the settings and counters of IDMP
//	I k hash             the entry that a producer's idempotent ID made
//	I p producer         a producer
//	I q producer page    its idempotent IDs, oldest first
//	I t page             the producers, by when each has something to forget
package stream
