package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// LastTerm and LastIndex end its log. Doubtful entries are not known to be committed.
	LastTerm  uint64    `json:"last_term"`
	LastIndex uint64    `json:"last_index"`
	Doubtful  uint64    `json:"doubtful_entries"`
	LastWrite time.Time `json:"last_write"`
}

// Recover makes a stopped node's directory the seed of a new cluster, if consent returns
// nil. Until then it changes nothing that lasts. skip is as in Config.
func Recover(path string, skip []fsm.StepID, consent func(Survivor) error) error {
	dir, err := datadir.OpenSurvivor(path)
	if err != nil {
		return err
	}
	n := &Node{config: Config{Dir: path, Skip: skip, Log: slog.New(slog.DiscardHandler)}, id: dir.Identity.ID, dir: dir}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n.unlessStuck(func() (err error) {
		if n.network, err = peer.New(n.id, "", nil, n.config.Log); err == nil {
			err = n.recover(consent)
		}
		return errors.Join(cmp.Or(n.Err(), explain(err, path)), n.close())
	})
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
		if meta.Term = entry.Term; err != nil {
			return err
		}
	}
	progress := n.machine.Progress()
	if progress.Index == 0 {
		return errors.New("this node never received any of its cluster's data: recover from another, or restore a backup")
	}
	if err := consent(Survivor{
		Name: n.id.Name(), Cluster: n.dir.Identity.Cluster, Members: member.In(meta.Configuration),
		LastTerm: meta.Term, LastIndex: last, Doubtful: last - min(last, n.log.Committed.Load()), LastWrite: time.UnixMicro(progress.TimeMicros).UTC(),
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
	// Under a new incarnation it takes the old cluster's calls for a claim, and waits.
	return n.dir.Record(datadir.Identity{ID: member.NewID(n.id.Name(), datadir.RandomID()), Seeded: true})
}

// prepareSeed makes this node the only voter in the snapshot, from which a new cluster is to
// start. The log is new. Until the node has entered that cluster, each start does it again.
func (n *Node) prepareSeed() error {
	const term = 1
	self := member.Member{ID: n.id, Addr: n.ownAddr(), Voter: true}
	if err := n.snapshots.Refound(term, raft.Configuration{Servers: []raft.Server{self.Server()}}); err != nil {
		return err
	}
	n.config.Log.Info("this directory is the seed of a new cluster; others can join by `quorill member add`")
	return n.log.SetUint64([]byte("CurrentTerm"), term) // Raft's own key
}

// checkSoleSeed keeps one list of --peers from becoming several clusters.
func (n *Node) checkSoleSeed(met []introduction) error {
	for _, other := range met {
		if name := other.ID.Name(); other.Cluster != "" || other.Seeded && name < n.config.Name {
			return fmt.Errorf("%s has data too, and would be a second cluster: keep the data of one node, and start the others empty for `quorill member add`", name)
		}
	}
	return nil
}
