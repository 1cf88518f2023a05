// Package queue makes job queues of streams. It owns the Q commands and what they set up:
//
//   - a group's policy: ack timeouts, backoff, dead letters and the removal of silent consumers; order
//     for each value, and priorities; pausing, and limits on the rate and on what is pending;
//   - a stream's policy: retention limits and delayed entries;
//   - redrive, which hands dead letters back.
//
// It is the stream.Layer of every stream. Package stream calls it through the events in
// stream/layer.go, and sweeps call it through timers: one for each stream's policy, and one for each
// group's. It changes entries and pending lists only through the methods of package stream.
//
// Both kinds of policy are stored at the end of their owner's record. They add these keys under the
// stream's prefix:
//
//	n                  the key's name, which a timer needs to find the stream
//	a                  the names of the groups that have a backlog
//	d page             the tickets of delayed entries
//	D ticket           the fields of a delayed entry
//	l page             the IDs for retention to look at again
//	r page             the ranges of IDs that groups read before their cursors jumped
//	G group r page     the pending IDs to deliver again, in order
//	G group x page     the pending IDs that are to be dead letters
//	G group s page     the consumers, by when they were last seen
//	G group h page     the backlog: entries that the cursor has passed, and that wait for their first delivery
//	G group o          the backlog's order (see valueOrder and priorityOrder)
//	G group w page     the times of recent deliveries, for RATE
//	G group f          who last failed each pending entry, and why (see failures)
package queue
