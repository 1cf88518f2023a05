package membership

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/replica"
	"quorill/fsm"
)

// A Survivor describes what the directory of a stopped node holds.
type Survivor struct {
	Name    string      `json:"name"`
	Cluster string      `json:"cluster"`
	Members member.List `json:"members"`
	// LastTerm and LastIndex are those of the last entry in its log.
	LastTerm  uint64 `json:"last_term"`
	LastIndex uint64 `json:"last_index"`
	// Doubtful counts the entries at the end of its log that are not known to be committed.
	Doubtful  uint64    `json:"doubtful_entries"`
	LastWrite time.Time `json:"last_write"`
}

// Recover makes the directory of a stopped node into the seed of a new cluster, for when a majority
// of the old one is lost. storage is the directory's, and has just been opened. Unless consent
// returns nil, the node remains a member of the old cluster, with the same data.
func Recover(dir *datadir.Dir, storage *replica.Storage, consent func(Survivor) error) error {
	id, cluster := dir.Identity.ID, dir.Identity.Cluster
	end, err := applyWholeLog(storage)
	if err != nil {
		return err
	}
	progress := storage.Machine.Progress()
	if progress.Index == 0 {
		return errors.New("this node never received any of its cluster's data: recover from another, or restore a backup")
	}
	survivor := Survivor{
		Name: id.Name(), Cluster: cluster, Members: member.In(end.configuration),
		LastTerm: end.term, LastIndex: end.index, Doubtful: end.index - min(end.index, storage.Log.Committed.Load()),
		LastWrite: time.UnixMicro(progress.TimeMicros).UTC(),
	}
	if err := consent(survivor); err != nil {
		return err
	}

	files, err := storage.Machine.Files()
	if err != nil {
		return err
	}
	defer files.Close()
	// The new snapshot may hold what the old cluster never committed. So before it is written, the
	// node is marked as one that must not rejoin that cluster.
	if err := dir.Record(datadir.Identity{ID: id, Cluster: cluster, Recovering: true}); err != nil {
		return err
	}
	if err := storage.Snapshots.Take(seedMeta(max(end.index, progress.Index)), files.Checkpoint); err != nil {
		return err
	}
	// The node gets a new incarnation. If the old cluster is still running, its calls then count as
	// claims, and the node waits and does not found a second one.
	return dir.Record(datadir.Identity{ID: member.NewID(id.Name(), datadir.RandomID()), Seeded: true})
}

// A logEnd is the last entry of a log, and the membership as of that entry.
type logEnd struct {
	index, term   uint64
	configuration raft.Configuration
}

// applyWholeLog applies every entry after the snapshot, committed or not, since any of them may
// have been acknowledged. That changes only the working copy of the state.
func applyWholeLog(storage *replica.Storage) (logEnd, error) {
	meta, _ := storage.Snapshots.Newest()
	_, last := storage.Log.Bounds()
	end := logEnd{index: last, term: meta.Term, configuration: meta.Configuration}
	noReplies := func(fsm.Origin) bool { return false }
	for index := meta.Index + 1; index <= last; index++ {
		var entry raft.Log
		if err := storage.Log.GetLog(index, &entry); err != nil {
			return end, err
		}
		end.term = entry.Term
		switch entry.Type {
		case raft.LogCommand:
			if _, err := storage.Machine.Apply(index, entry.Data, noReplies); err != nil {
				return end, err
			}
		case raft.LogConfiguration:
			end.configuration = raft.DecodeConfiguration(entry.Data)
		}
	}
	return end, nil
}

// seedMeta describes the snapshot from which a new cluster starts. It gets its term and its
// members when a node starts on it; see replica.StorageConfig.Founder.
func seedMeta(index uint64) raft.SnapshotMeta {
	return raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: index}
}
