package cluster

import "quorill/fsm"

// Machine lets tests look at what no command shows.
func (n *Node) Machine() *fsm.Machine { return n.storage.Machine }
