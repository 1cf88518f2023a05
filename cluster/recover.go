package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/fsm"
)

// A Survivor is what a stopped node's directory holds.
type Survivor struct {
	Name    string      `json:"name"`
	Cluster string      `json:"cluster"`
	Members member.List `json:"members"`
	// LastIndex ends its log. Doubtful entries of those are not known to be committed.
	LastIndex uint64    `json:"last_index"`
	Doubtful  uint64    `json:"doubtful_entries"`
	LastWrite time.Time `json:"last_write"`
}

// Recover makes a stopped node's directory the seed of a new cluster, if consent returns
// nil. Until then it changes nothing that lasts.
func Recover(path string, consent func(Survivor) error) error {
	dir, err := datadir.OpenSurvivor(path)
	if err != nil {
		return err
	}
	n := &Node{config: Config{Dir: path, Log: slog.New(slog.DiscardHandler)}, id: dir.Identity.ID, dir: dir}
	n.ctx, n.stop = context.WithCancel(context.Background())
	if n.network, err = peer.New(n.id, "", nil, n.config.Log); err == nil {
		err = n.recover(consent)
	}
	return errors.Join(cmp.Or(n.Err(), err), n.Close())
}

func (n *Node) recover(consent func(Survivor) error) error {
	if err := n.openStorage(); err != nil {
		return err
	}
	meta, _ := n.snapshots.Newest()
	_, last := n.log.Bounds()
	// Any entry may have been acknowledged, so all are applied. Only the working copy changes.
	for index := meta.Index + 1; index <= last; index++ {
		var entry raft.Log
		err := n.log.GetLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand {
			_, err = n.machine.Apply(index, entry.Data, func(fsm.Origin) bool { return false })
		} else if err == nil && entry.Type == raft.LogConfiguration {
			meta.Configuration = raft.DecodeConfiguration(entry.Data)
		}
		if err != nil {
			return err
		}
	}
	progress := n.machine.Progress()
	if progress.Index == 0 {
		return errors.New("this node never received any of its cluster's data: recover from another, or restore a backup")
	}
	if err := consent(Survivor{
		Name: n.id.Name(), Cluster: n.dir.Identity.Cluster, Members: member.In(meta.Configuration),
		LastIndex: last, Doubtful: last - min(last, n.log.Committed.Load()), LastWrite: time.UnixMicro(progress.TimeMicros).UTC(),
	}); err != nil {
		return err
	}
	files, err := n.machine.Files()
	if err != nil {
		return err
	}
	defer files.Close()
	// The snapshot may hold what the old cluster never committed, so the node must not rejoin it.
	if err := n.dir.Record(datadir.Identity{ID: n.id, Cluster: n.dir.Identity.Cluster, Recovering: true}); err != nil {
		return err
	} else if err := capture(n.snapshots, max(last, progress.Index), files); err != nil {
		return err
	}
	return n.dir.Record(datadir.Identity{ID: n.id, Seeded: true})
}

// foundOnSeed makes this node the only voter of a new cluster, which starts from the
// snapshot. The log is new. After a crash it is all done again.
func (n *Node) foundOnSeed() error {
	const term = 1
	self := member.Member{ID: n.id, Addr: n.ownAddr(), Voter: true}
	if err := n.snapshots.Refound(term, raft.Configuration{Servers: []raft.Server{self.Server()}}); err != nil {
		return err
	} else if err := n.log.SetUint64([]byte("CurrentTerm"), term); err != nil { // Raft's own key
		return err
	}
	cluster := datadir.RandomID()
	n.config.Log.Info("founding a new cluster on restored data; others can join by `quorill member add`", "cluster", cluster)
	n.dir.Identity = datadir.Identity{ID: n.id, Cluster: cluster}
	return n.dir.Join(cluster)
}
