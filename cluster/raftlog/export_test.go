package raftlog

import "quorill/cluster/datadir"

// RevertToFormat1 makes a new, empty log into one as release 0.1.0 created it.
func (l *Log) RevertToFormat1() error {
	delete(l.stable, spacedFromKey)
	l.file.spacedFrom.Store(unspaced)
	record, err := datadir.EncodeRecord(1, l.stable)
	if err != nil {
		return err
	}
	return l.file.bolt.Set([]byte(stableKey), record)
}
