package rig

// AddFlags adds flags of `quorill serve` to the node's command line, from its next start on.
func (n *Node) AddFlags(flags ...string) { n.args = append(n.args, flags...) }
