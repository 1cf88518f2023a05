// Package queue makes job queues of streams. It owns the Q commands and what they set up:
//
//   - a group's policy: ack timeouts, backoff, dead letters and the removal of silent consumers;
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
//	d page             the tickets of delayed entries
//	D ticket           the fields of a delayed entry
//	l page             the IDs for retention to look at again
//	r page             the ranges of IDs that groups read before their cursors jumped
//	G group r page     the pending IDs to deliver again, in order
//	G group x page     the pending IDs that are to be dead letters
//	G group s page     the consumers, by when they were last seen
package queue
