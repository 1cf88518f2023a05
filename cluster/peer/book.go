package peer

import (
	"maps"
	"reflect"
	"slices"

	"quorill/cluster/member"
)

// maxIncarnations of one name are remembered.
const maxIncarnations = 4

// An AddressBook has the addresses that other nodes have given as their own, by name.
type AddressBook map[string]Sighting

// A Sighting tells a node that has moved from one that --peers reaches by another route,
// such as a tunnel: only the first has changed its own address since.
type Sighting struct {
	// Flag is the node's address in --peers, and First its own when that was new.
	Flag   string               `json:"flag"`
	First  string               `json:"first"`
	Latest map[member.ID]string `json:"latest"`
}

// UseBook sets the address that this node gives as its own, and what it knew of the others.
// keep is given each change. Call it before any connection is made.
func (n *Network) UseBook(own string, book AddressBook, keep func(AddressBook)) {
	n.own, n.keep = own, keep
	n.book.Store(&book)
}

func (n *Network) note(h hello) {
	n.noting.Lock()
	defer n.noting.Unlock()
	name, book := h.From.Name(), *n.book.Load()
	s := book[name]
	anew := h.Channel != Discovery && (s.First == "" || s.Flag != n.addresses[name])
	if h.Addr == "" || !anew && s.Latest[h.From] == h.Addr {
		return
	}
	if anew {
		s.Flag, s.First = n.addresses[name], h.Addr
	}
	latest, next := map[member.ID]string{}, AddressBook{}
	if len(s.Latest) < maxIncarnations {
		maps.Copy(latest, s.Latest)
	}
	latest[h.From], s.Latest = h.Addr, latest
	maps.Copy(next, book)
	next[name] = s
	n.book.Store(&next)
	n.keep(next)
}

// Book returns what this node knows. It must not be changed.
func (n *Network) Book() AddressBook { return *n.book.Load() }

// Learn takes from another's book the moves of nodes that this one has no better address for.
func (n *Network) Learn(other AddressBook) {
	n.noting.Lock()
	defer n.noting.Unlock()
	next := AddressBook{}
	maps.Copy(next, n.Book())
	for name, s := range other {
		if flag := n.addresses[name]; next[name].First == "" && s.First != "" && (flag == "" || flag == s.First) {
			next[name] = Sighting{flag, s.First, s.Latest}
		}
	}
	if !reflect.DeepEqual(next, n.Book()) && len(next) > 0 {
		n.book.Store(&next)
		n.keep(next)
	}
}

// candidates returns where to dial m, in order. The handshake refuses a wrong node.
func (n *Network) candidates(m member.Member) []string {
	name := m.ID.Name()
	flag, s := n.addresses[name], (*n.book.Load())[name]
	all := []string{flag}
	switch latest := s.Latest[m.ID]; {
	case string(m.ID) == name && m.Addr != "":
		all = []string{m.Addr} // a newcomer or a claimant
	case flag == "":
		all = []string{latest, m.Addr}
	case s.Flag == flag && s.First != "" && latest != s.First:
		all = []string{latest, flag}
	}
	if all = slices.Compact(all); len(all) > 1 {
		all = slices.DeleteFunc(all, func(addr string) bool { return addr == "" })
	}
	return all
}

// Address returns where m is dialled first.
func (n *Network) Address(m member.Member) string { return n.candidates(m)[0] }
