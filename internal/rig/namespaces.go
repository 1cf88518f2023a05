package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A subnet is a bridge in the harness's own network namespace, with a port for each node.
// Its addresses are loopback addresses, on which nodes need no password or secret.
type subnet struct {
	name   string
	number int
}

// Clients have a subnet of their own, so that they still reach a node that its peers cannot.
var (
	clientNet = subnet{"clients", 1}
	peerNet   = subnet{"peers", 2}
	subnets   = []subnet{clientNet, peerNet}
)

// harnessHost is the host number, on each subnet, of the process that runs the nodes. A node's is its index plus one.
const harnessHost = 100

func (s subnet) ip(host int) string { return fmt.Sprintf("127.%d.0.%d", s.number, host) }

func (s subnet) mac(host int) string { return fmt.Sprintf("02:00:00:00:%02x:%02x", s.number, host) }

func (s subnet) port(host int) string { return fmt.Sprint(s.name, host) }

// configure returns the commands that bring up a host's interface. Its neighbours are fixed,
// or failed ARP requests would turn a black hole's silence into errors.
func (s subnet) configure(host, nodes int) []string {
	commands := []string{
		fmt.Sprintf("echo 1 > /proc/sys/net/ipv4/conf/%s/route_localnet", s.name),
		fmt.Sprintf("ip link set %s address %s up", s.name, s.mac(host)),
		fmt.Sprintf("ip address add %s/24 dev %s", s.ip(host), s.name),
		fmt.Sprintf("ip route replace %s/24 dev %s src %s", s.ip(0), s.name, s.ip(host)),
	}
	neighbours := []int{harnessHost}
	for i := range nodes {
		neighbours = append(neighbours, i+1)
	}
	for _, other := range neighbours {
		commands = append(commands,
			fmt.Sprintf("ip neighbour replace %s lladdr %s dev %s", s.ip(other), s.mac(other), s.name))
	}
	return commands
}

// hostSetup returns the script that joins a namespace to both subnets.
func hostSetup(host, nodes int) string {
	// By default, all of 127.0.0.0/8 is local.
	commands := []string{"ip link set lo up", "ip route flush table local 127.0.0.0/8"}
	for _, s := range subnets {
		commands = append(commands, s.configure(host, nodes)...)
	}
	return strings.Join(commands, "\n")
}

// namespaces gives each node a network namespace, and undoes what it has made on close.
type namespaces struct {
	files, links []string
}

func (ns *namespaces) create(dir string, nodes int) error {
	if !isolated() {
		return errors.New("it needs root on Linux, to make network namespaces")
	}
	for _, s := range subnets {
		if err := ns.addLink(s.name, "type", "bridge"); err != nil {
			return err
		}
	}
	if err := runCommand("sh", "-ec", hostSetup(harnessHost, nodes)); err != nil {
		return err
	}
	for i := range nodes {
		if err := ns.addHost(filepath.Join(dir, fmt.Sprint("net", i+1)), i+1, nodes); err != nil {
			return err
		}
	}
	return nil
}

func (ns *namespaces) addHost(file string, host, nodes int) error {
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return err
	}
	if err := runCommand("unshare", "--net="+file, "true"); err != nil {
		return err
	}
	ns.files = append(ns.files, file)
	for _, s := range subnets {
		if err := ns.addLink(s.port(host), "up", "master", s.name, "type", "veth", "peer", "name", s.name, "netns",
			file); err != nil {
			return err
		}
	}
	return runCommand("nsenter", "--net="+file, "sh", "-ec", hostSetup(host, nodes))
}

func (ns *namespaces) addLink(name string, args ...string) error {
	err := runCommand("ip", append([]string{"link", "add", "name", name}, args...)...)
	if err == nil {
		ns.links = append(ns.links, name)
	}
	return err
}

func (ns *namespaces) close() (err error) {
	for _, link := range ns.links {
		err = errors.Join(err, runCommand("ip", "link", "delete", link))
	}
	for _, file := range ns.files {
		err = errors.Join(err, runCommand("umount", file))
	}
	return err
}

// WhyNoNamespaces returns nil if nodes can be given network namespaces.
func WhyNoNamespaces() error {
	dir, err := os.MkdirTemp("", "quorill-jepsen")
	if err != nil {
		return err
	}
	var ns namespaces
	err = ns.create(dir, 1)
	return errors.Join(err, ns.close(), os.RemoveAll(dir))
}

// BlackHole silently drops every packet between a node in a namespace and its peers, until heal.
func (n *Node) BlackHole() (heal func() error, err error) {
	if n.namespace == "" {
		return nil, errors.New(n.Name + " has no network namespace")
	}
	port := peerNet.port(n.Index + 1)
	heal = func() error { return runCommand("ip", "link", "set", port, "master", peerNet.name) }
	return heal, runCommand("ip", "link", "set", port, "nomaster")
}
