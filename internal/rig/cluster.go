// Package rig runs a cluster of real processes on loopback, and gives the levers
// that faults pull. It decides nothing about when to pull them.
package rig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"quorill/internal/ports"
	"quorill/internal/proxy"
)

// Options describes a cluster.
type Options struct {
	Program string
	Nodes   int
	// Logs is the directory for the nodes' output.
	Logs string
	// Proxies puts a Network between the nodes. Disks gives each a disk of its own.
	Proxies, Disks bool
	// SyncGates gives each node a SyncGate, Namespaces a network namespace, and HTTP a port for Ready.
	SyncGates, Namespaces, HTTP bool
}

// A Cluster is nodes that have been prepared, and may be running.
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
		n.args = []string{"serve", "--id", n.Name, "--dir", n.Dir, "--listen", n.Addr, "--peers", strings.Join(peers, ",")}
		if o.HTTP {
			n.args = append(n.args, "--http", n.httpAddr)
		}
	}
	return nil
}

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
		Index: index, Name: name, Dir: filepath.Join(home, "data"), Program: o.Program,
		Addr: o.addr(clientNet, host, port), PeerAddr: o.addr(peerNet, host, port+1), httpAddr: o.addr(clientNet, host, port+2),
		control: home + "-control", logPath: filepath.Join(o.Logs, name+".log"), network: c.Network,
	}
	c.Nodes = append(c.Nodes, n)
	if o.SyncGates {
		n.Syncs = new(SyncGate)
	}
	if o.Namespaces {
		n.namespace = c.namespaces.files[index]
	}
	err = errors.Join(os.Mkdir(home, 0o700), os.Mkdir(n.control, 0o700), os.MkdirAll(o.Logs, 0o755))
	if err == nil && o.Disks {
		n.Disk, err = newDisk(home)
	}
	return err
}

// routePeers returns the items of a node's --peers.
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

// Await polls a condition, and reports whether it held in time.
func Await(ctx context.Context, patience time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(patience); !holds(); {
		if time.Now().After(deadline) || !Sleep(ctx, 20*time.Millisecond) {
			return false
		}
	}
	return true
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Leader returns the node that says it leads in the highest term, or nil.
func (c *Cluster) Leader(ctx context.Context) (leader *Node) {
	highest := uint64(0)
	for _, n := range c.Nodes {
		if r := n.Raft(ctx); r.Role == "leader" && r.Term > highest {
			leader, highest = n, r.Term
		}
	}
	return leader
}

// Status is what `quorill status --json` prints, as far as it is needed.
type Status struct {
	Healthy   bool
	Behaviour int `json:"behaviour_version"`
	Members   []struct {
		Voter bool
		Error string
	}
}

// Status asks a node about the cluster. The zero Status stands for no answer.
func (n *Node) Status(ctx context.Context) (s Status) {
	if reply, err := n.Ask(ctx, 2*time.Second, "Q.STATUS"); err == nil {
		_ = json.Unmarshal([]byte(reply.Text), &s)
	}
	return s
}

// Whole reports whether every node runs, votes and knows of no other members.
func (c *Cluster) Whole(ctx context.Context) bool {
	for _, n := range c.Nodes {
		s := n.Status(ctx)
		if !s.Healthy || len(s.Members) != len(c.Nodes) {
			return false
		}
		for _, m := range s.Members {
			if !m.Voter || m.Error != "" {
				return false
			}
		}
	}
	return true
}

// Digests returns the distinct digests at one log index, and how many members gave one.
func (n *Node) Digests(ctx context.Context, patience time.Duration) (distinct []string, answered int) {
	var digests []struct{ Digest string }
	if reply, err := n.Ask(ctx, patience, "Q.VERIFY"); err == nil {
		_ = json.Unmarshal([]byte(reply.Text), &digests)
	}
	for _, d := range digests {
		if d.Digest != "" {
			distinct, answered = append(distinct, d.Digest), answered+1
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(distinct))), answered
}
