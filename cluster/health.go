package cluster

// Health is what is worth watching on a node, beside its Report.
type Health struct {
	Voters int
	// Behaviour is the behaviour version in force.
	Behaviour uint64
	// Behind counts the log entries that each follower has yet to store, if this node leads.
	Behind map[string]uint64

	LogBytes                          int64
	StateBytes, FreeBytes, TotalBytes uint64
}

// Health asks no other node.
func (n *Node) Health() Health {
	members, report := n.members(), n.Report()
	h := Health{Voters: len(members.Voters()), Behaviour: n.machine.Progress().Behaviour, Behind: map[string]uint64{}, LogBytes: n.log.BytesFrom(0)}
	h.FreeBytes, h.TotalBytes, _ = n.config.Space()
	if files, err := n.machine.Files(); err == nil {
		h.StateBytes = files.DiskBytes()
		files.Close()
	}
	if n.reign.Get() != nil {
		for _, m := range members {
			if m.ID != n.id {
				h.Behind[m.ID.Name()] = report.LastIndex - min(report.LastIndex, n.transport.Position(m.ID, report.Term).Stored)
			}
		}
	}
	return h
}
