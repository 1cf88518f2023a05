package cluster

import (
	"cmp"
	"errors"
	"io/fs"
	"net"

	"quorill/cluster/datadir"
	"quorill/cluster/peer"
)

const addressBookFormat = 1

// ownAddr returns where other nodes can dial this one, or "" if the flags do not say.
func (c Config) ownAddr() string {
	addr := cmp.Or(c.Peers[c.Name], c.PeerListen)
	if host, port, _ := net.SplitHostPort(addr); host == "" || port == "0" || net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return addr
}

// loadAddressBook gives the network the stored addresses of other nodes, and has it store changes.
// A failure only gets a warning, since --peers can say all that the book does.
func loadAddressBook(config Config, dir *datadir.Dir, network *peer.Network) {
	path := dir.AddressBookPath()
	book, err := datadir.ReadRecord[peer.AddressBook](path, addressBookFormat)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		config.Log.Warn("cannot read where other nodes have moved to; --peers must be up to date", "error", err)
	}
	network.UseBook(config.ownAddr(), book, func(book peer.AddressBook) {
		if err := datadir.WriteRecord(path, addressBookFormat, book); err != nil {
			config.Log.Warn("cannot store the address of another node", "error", err)
		}
	})
}
