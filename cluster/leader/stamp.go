package leader

import (
	"quorill/fsm"
	"quorill/fsm/command"
)

// A stamper adds to each log entry all that the state machine may know of the world outside
// the log: the time, the behaviour version, and whether any voter's disk is nearly full.
type stamper struct {
	probes    *probes
	clock     *Clock
	machine   *fsm.Machine
	diskShort func() bool
}

func (s *stamper) stamp(entry fsm.Entry) fsm.Entry {
	entry.TimeMicros = s.clock.NowMicros()
	ownDiskShort := s.diskShort()
	supported, otherDiskShort := s.summarizeMembers()
	entry.DiskShort = ownDiskShort || otherDiskShort

	// The behaviour version never falls, and rises only once every member supports the new one.
	// Every build supports that of the first release, so no member need be asked about it.
	progress := s.machine.Progress()
	entry.Behaviour = max(command.FirstRelease, progress.Behaviour, supported)
	if progress.Behaviour >= command.SafeDelivery {
		// With these, each replica checks that it has skipped the same commands as the leader.
		entry.Skipped = progress.Skipped
		entry.AppliedIndex = progress.Index
	}
	return entry
}

// summarizeMembers returns the newest behaviour version that every member is known to support,
// or zero, and whether another voter's disk is nearly full.
func (s *stamper) summarizeMembers() (supported uint64, diskShort bool) {
	s.probes.mu.Lock()
	defer s.probes.mu.Unlock()
	supported = fsm.BehaviourVersion
	for _, p := range s.probes.probers {
		if !p.last.fresh() {
			supported = 0 // it may come back as any build
			continue
		}
		supported = min(supported, p.last.Behaviour)
		diskShort = diskShort || p.member.Voter && p.last.DiskShort
	}
	return supported, diskShort
}

// wouldFoundAtOlderBehaviour reports whether the next entry would be a new cluster's first, and
// would have an older behaviour version than this build's.
func (s *stamper) wouldFoundAtOlderBehaviour() bool {
	return s.machine.Progress().Index == 0 && s.stamp(fsm.Entry{}).Behaviour < fsm.BehaviourVersion
}
