package cluster

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"slices"
	"time"

	"quorill/cluster/datadir"
	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
)

const bookFormat, announceInterval = 1, time.Second

// ownAddr returns where other nodes can dial this one, if the flags say.
func (n *Node) ownAddr() string {
	addr := cmp.Or(n.config.Peers[n.config.Name], n.config.PeerListen)
	if host, port, _ := net.SplitHostPort(addr); host == "" || port == "0" || net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return addr
}

// openBook only warns of trouble, since --peers can say all that the book does.
func (n *Node) openBook() {
	book, err := datadir.ReadRecord[peer.Book](n.dir.BookPath(), bookFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.config.Log.Warn("cannot read where other nodes have moved to; --peers must be up to date", "error", err)
	}
	n.network.UseBook(n.ownAddr(), book, func(book peer.Book) {
		if err := datadir.WriteRecord(n.dir.BookPath(), bookFormat, book); err != nil {
			n.config.Log.Warn("cannot store the address of another node", "error", err)
		}
	})
}

// announce dials each member once, which tells it this node's address.
func (n *Node) announce() {
	for told := map[member.ID]bool{n.id: true}; ; {
		untold := slices.DeleteFunc(n.members(), func(m member.Member) bool { return told[m.ID] })
		reached, _ := askAll(untold, func(m member.Member) (bool, error) {
			c, err := n.network.Dial(n.ctx, m, peer.Channel(leader.Probe))
			if err != nil {
				return false, err
			}
			return true, c.Close()
		})
		for i, m := range untold {
			told[m.ID] = reached[i]
		}
		if !watch.Pause(n.ctx, announceInterval) {
			return
		}
	}
}
