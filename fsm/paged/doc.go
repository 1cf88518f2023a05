// Package paged provides ordered containers that are stored a few dozen records to a value, so that
// no operation needs time or memory in proportion to a container's size.
//
// Two are ordered by [ID], for streams. Neither has a record of its own: the owner stores a container's
// counters in the owner's record, and must save that after a change.
//
//   - A [Map] holds small values of one fixed size, and can be changed anywhere.
//   - A [Sequence] holds entries of any size, grows only at its end, and finds an entry's rank, or
//     the entry at a rank, without a scan.
//
// Two hold names of any size, and are the whole value of a key. They are built on one B+tree (tree.go).
//
//   - A [Dict] maps names to values, for hashes and sets.
//   - A [Sorted] keeps names in the order of a number, for sorted sets.
//
// All live for at most the length of one Tx, and charge the meter of their Tx. The package knows nothing
// of commands, keys, replies or time.
package paged
