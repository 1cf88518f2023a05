package rig

// URL returns that of a path on the node's HTTP port, which the cluster's Options must have asked for.
func (n *Node) URL(path string) string { return "http://" + n.httpAddr + path }
