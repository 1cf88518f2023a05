// Package raftlog stores Raft's log, term and vote. Whatever it returns is what was stored. Anything
// else, and any failed write, is reported as fatal. It does not look inside log entries.
//
//	raft.db     the term, the vote and the list of segments, on raft-boltdb (metadata.go)
//	log/N.seg   the segments, which hold the entries (segment.go, sector.go, frame.go)
//
// Each append adds one frame to the newest segment, and costs one fdatasync. A frame starts on a
// new sector, and is not begun until the one before it is synced. So a crash can tear only the last.
//
// # Telling a torn write from damage
//
// A torn frame was never acknowledged, and must be dropped. A damaged one may have been, and must
// stop the node, which would otherwise vote as if it had never held it. A checksum on the frame
// cannot tell the two apart. So each sector ends in a stamp, with the frame's number and a checksum
// of its own, and a frame is written only over sectors that already have a valid stamp: blank ones,
// or those of a recycled segment. A disk writes a sector whole or not at all, in any order. So
// whatever a crash leaves, every sector is valid, and Open concludes as follows.
//
//	a sector with a bad stamp: flipped, zeroed or misplaced   damage, in the last frame too
//	a segment that is missing, or shorter than it says        damage
//	a frame that lacks sectors, before a later frame          damage
//	fewer frames than raft.db says were synced                damage
//	a last frame of which some sectors are still the old      torn; the rest of it is blanked
//
// An entry's data never lies where a stamp does, so no data can pass for a tear or for a frame.
//
// Where a file grows there are no old stamps, and a write that never arrived looks just like a tail
// that was cut off. So an append that grows a segment takes a second sync, for the new length in the
// segment's header. That is rare: a small append adds blank sectors for the many that follow it,
// and a log that has reached its working size recycles its segments. Large appends add no blanks,
// so their bytes are written once.
//
// No state is thus left in which a node must guess whether it acknowledged a frame. What stays
// invisible is a disk that takes back synced writes, and restores the exact earlier contents of the
// newest sectors. That is an old copy of the log, which no number of syncs can expose. Even that is
// noticed if it reaches back past the last compaction or clean stop. A disk that garbles the sector
// that it is writing as the power fails stops the node.
//
// Pebble's record package is not used because it checks chunks and not sectors. It takes any fault
// in the last write for the end of the log.
package raftlog
