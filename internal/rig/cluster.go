// Package rig runs a cluster of real quorill processes on one machine, for the fault suite and the benchmarks.
//
// It owns the processes, and their directories, ports, disks and network namespaces. It provides the means to harm
// them, such as Stop, Freeze, CutPower and BlackHole, but never decides when to, and judges nothing. It knows a node
// only by its command line, ports, files and failpoints, and may not import the server's packages.
package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// Options describes a cluster.
type Options struct {
	Program string
	Nodes   int
	// Logs is the directory for the nodes' output.
	Logs string
	// Proxies sends the traffic between the nodes through the cluster's Network.
	Proxies bool
	// Disks gives each node a Disk.
	Disks bool
	// SyncGates gives each node a SyncGate.
	SyncGates bool
	// Namespaces gives each node a network namespace, which BlackHole needs.
	Namespaces bool
	// HTTP gives each node an HTTP port, which Ready needs.
	HTTP bool
}

// A Cluster is a set of nodes that are ready to be started, and all that they need.
type Cluster struct {
	Nodes   []*Node
	Network *proxy.Network

	scratch    string
	ports      ports.Pool
	namespaces namespaces
}

// New prepares a cluster, and starts no node.
func New(o Options) (*Cluster, error) {
	scratch, err := os.MkdirTemp("", "quorill-jepsen")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Network: proxy.New(), scratch: scratch}
	if err := c.prepare(o); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) prepare(o Options) error {
	if o.Namespaces {
		if err := c.namespaces.create(c.scratch, o.Nodes); err != nil {
			return err
		}
	}
	for i := range o.Nodes {
		if err := c.addNode(o, i); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes {
		peers, err := c.routePeers(o, n)
		if err != nil {
			return err
		}
		n.args = []string{
			"serve", "--id", n.Name, "--dir", n.Dir, "--listen", n.Addr, "--peers", strings.Join(peers, ","),
		}
		if o.HTTP {
			n.args = append(n.args, "--http", n.httpAddr)
		}
	}
	return nil
}

// addr returns the address of a host's port: on its subnet if there are namespaces, and otherwise on 127.0.0.1.
func (o Options) addr(s subnet, host, port int) string {
	if !o.Namespaces {
		return ports.Addr(port)
	}
	return net.JoinHostPort(s.ip(host), strconv.Itoa(port))
}

func (c *Cluster) addNode(o Options, index int) error {
	port, err := c.ports.Reserve(1, 2)
	if err != nil {
		return err
	}
	host := index + 1
	name := fmt.Sprint("n", host)
	home := filepath.Join(c.scratch, name)
	n := &Node{
		Index:        index,
		Name:         name,
		Dir:          filepath.Join(home, "data"),
		Program:      o.Program,
		Addr:         o.addr(clientNet, host, port),
		PeerAddr:     o.addr(peerNet, host, port+1),
		httpAddr:     o.addr(clientNet, host, port+2),
		failpointDir: home + "-control",
		logPath:      filepath.Join(o.Logs, name+".log"),
		network:      c.Network,
	}
	c.Nodes = append(c.Nodes, n)
	if o.SyncGates {
		n.Syncs = new(SyncGate)
	}
	if o.Namespaces {
		n.namespace = c.namespaces.files[index]
	}
	err = errors.Join(os.Mkdir(home, 0o700), os.Mkdir(n.failpointDir, 0o700), os.MkdirAll(o.Logs, 0o755))
	if err == nil && o.Disks {
		n.Disk, err = newDisk(home)
	}
	return err
}

// routePeers returns the items of a node's --peers. With proxies, each node has its own address for each other node, so
// that the network can tell the two ends of a connection.
func (c *Cluster) routePeers(o Options, from *Node) (peers []string, err error) {
	for _, to := range c.Nodes {
		addr := to.PeerAddr
		if o.Proxies && to != from {
			port, err := c.ports.Reserve()
			if err != nil {
				return nil, err
			}
			addr = o.addr(peerNet, harnessHost, port)
			if err := c.Network.Route(from.Index, to.Index, addr, to.PeerAddr); err != nil {
				return nil, err
			}
		}
		peers = append(peers, to.Name+"="+addr)
	}
	return peers, nil
}

// Close kills the nodes, and removes all but their output.
func (c *Cluster) Close() error {
	Stop(syscall.SIGKILL, c.Nodes...)
	c.ports.Close()
	errs := []error{c.Network.Close(), c.namespaces.close()}
	for _, n := range c.Nodes {
		if n.Disk != nil {
			errs = append(errs, n.Disk.unmount())
		}
	}
	return errors.Join(append(errs, os.RemoveAll(c.scratch))...)
}

// Addrs returns the nodes' client addresses.
func (c *Cluster) Addrs() (addrs []string) {
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Others returns all nodes but those given.
func (c *Cluster) Others(but ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(but, n) })
}
