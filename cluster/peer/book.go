package peer

import (
	"maps"
	"reflect"
	"slices"

	"quorill/cluster/member"
)

// maxIncarnations bounds the addresses that are remembered for one name.
const maxIncarnations = 4

// An AddressBook has the addresses that other nodes have given as their own, by name.
type AddressBook map[string]BookEntry

// A BookEntry is what is known of the address of the node with one name.
//
// A node's own address may differ from the one in --peers for two reasons: it has moved, or --peers
// reaches it by another route, such as a tunnel. Only in the first case should its own address be
// dialled. The two are told apart by whether its own address has changed since Flag was first used.
type BookEntry struct {
	// Flag is the node's address in --peers.
	Flag string `json:"flag"`
	// First is the address that the node gave as its own when Flag was new.
	First string `json:"first"`
	// Latest has the address that each incarnation last gave as its own.
	Latest map[member.ID]string `json:"latest"`
}

// UseBook sets the address that this node gives as its own, and what it knew of the others. save is
// given the book after each change. Call it before any connection is made.
func (n *Network) UseBook(ownAddr string, book AddressBook, save func(AddressBook)) {
	n.ownAddr = ownAddr
	n.saveBook = save
	n.book.Store(&book)
}

// noteAddress records the address that a caller has given as its own. The book is read without a
// lock, so it is copied and never changed in place.
func (n *Network) noteAddress(h hello) {
	n.bookMu.Lock()
	defer n.bookMu.Unlock()
	name := h.From.Name()
	book := n.Book()
	entry := book[name]
	flagIsNew := h.Channel != Discovery && (entry.First == "" || entry.Flag != n.addresses[name])
	if h.Addr == "" || !flagIsNew && entry.Latest[h.From] == h.Addr {
		return
	}
	if flagIsNew {
		entry.Flag = n.addresses[name]
		entry.First = h.Addr
	}
	latest := map[member.ID]string{}
	if len(entry.Latest) < maxIncarnations {
		maps.Copy(latest, entry.Latest)
	}
	latest[h.From] = h.Addr
	entry.Latest = latest

	next := AddressBook{}
	maps.Copy(next, book)
	next[name] = entry
	n.book.Store(&next)
	n.saveBook(next)
}

// Book returns what this node knows. It must not be changed.
func (n *Network) Book() AddressBook { return *n.book.Load() }

// Learn copies entries from another node's book, for the names that this node has no entry for. It
// skips one that --peers reaches by a route of its own here.
func (n *Network) Learn(other AddressBook) {
	n.bookMu.Lock()
	defer n.bookMu.Unlock()
	next := AddressBook{}
	maps.Copy(next, n.Book())
	for name, entry := range other {
		flag := n.addresses[name]
		if next[name].First == "" && entry.First != "" && (flag == "" || flag == entry.First) {
			next[name] = BookEntry{Flag: flag, First: entry.First, Latest: entry.Latest}
		}
	}
	if !reflect.DeepEqual(next, n.Book()) && len(next) > 0 {
		n.book.Store(&next)
		n.saveBook(next)
	}
}

// candidates returns where to dial m, in order. A wrong guess is harmless, because the handshake
// refuses any other node.
func (n *Network) candidates(m member.Member) []string {
	name := m.ID.Name()
	flag := n.addresses[name]
	entry := n.Book()[name]
	all := []string{flag}
	switch latest := entry.Latest[m.ID]; {
	case string(m.ID) == name && m.Addr != "":
		// It has no incarnation, so it is a newcomer or a claimant, at an address that was just given.
		all = []string{m.Addr}
	case flag == "":
		all = []string{latest, m.Addr}
	case entry.Flag == flag && entry.First != "" && latest != entry.First:
		// It has moved since --peers was written.
		all = []string{latest, flag}
	}
	all = slices.Compact(all)
	if len(all) > 1 {
		all = slices.DeleteFunc(all, func(addr string) bool { return addr == "" })
	}
	return all
}

// Address returns where m is dialled first.
func (n *Network) Address(m member.Member) string { return n.candidates(m)[0] }
