package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"regexp"
	"strconv"

	"quorill/cluster/member"
	"quorill/server"
)

// This file works out the addresses that a node gives out for itself. Behind NAT or in a container they differ from
// those that it listens on.

// checkAdvertised checks an address that clients will be told, if it is set. It must be one word, because Sentinel's
// events separate their fields with spaces.
func checkAdvertised(flag, addr string) error {
	if addr == "" {
		return nil
	}
	host, port, _ := net.SplitHostPort(addr)
	n, _ := strconv.ParseUint(port, 10, 64)
	validPort := n > 0 && n <= math.MaxUint16
	validHost := regexp.MustCompile(`^[\w.:%-]+$`).MatchString(host) && !isWildcard(host)
	if !validPort || !validHost {
		return fmt.Errorf("%s: %q is not a host:port that a client could dial", flag, addr)
	}
	return nil
}

// checkConsoleURL checks --console-url, if it is set. Other nodes' consoles show it as a link to all their users.
func (o *serveOptions) checkConsoleURL() error {
	if o.consoleURL == "" {
		return nil
	}
	if o.http == "" {
		return errors.New("--console-url needs --http")
	}
	link, err := url.Parse(o.consoleURL)
	isWeb := err == nil && (link.Scheme == "http" || link.Scheme == "https")
	if !isWeb || isWildcard(link.Hostname()) || link.User != nil {
		return errors.New("--console-url must be like https://host:port/, with no user or password")
	}
	return nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

// clientAddr returns the address that clients are told for this node. A wildcard address cannot be dialled, so it is
// replaced by the host at which the node's peers reach it.
func (o *serveOptions) clientAddr(bound net.Addr, peerAddr string) string {
	return cmp.Or(o.advertise, o.dialableAddr(bound.String(), bound, peerAddr))
}

// dialableAddr returns the host of listen with the port that was bound. In place of a wildcard it puts the host of
// --advertise, or else that of peerAddr. A lone node may have neither.
func (o *serveOptions) dialableAddr(listen string, bound net.Addr, peerAddr string) string {
	boundHost, port, _ := net.SplitHostPort(bound.String())
	host := hostOf(listen)
	if isWildcard(host) {
		host = cmp.Or(hostOf(o.advertise), hostOf(peerAddr), boundHost)
	}
	return net.JoinHostPort(host, port)
}

// sentinelAddr returns the address that clients are told for the Sentinel port. They are the clients of the client
// port, and may not reach the peers' network. So the host is that of clientAddr, unless only --sentinel-listen names one.
func (o *serveOptions) sentinelAddr(bound net.Addr, clientAddr string) string {
	if o.sentinelAdvertise != "" {
		return o.sentinelAdvertise
	}
	host := hostOf(o.sentinelListen)
	if o.advertise != "" || isWildcard(host) {
		host = hostOf(clientAddr)
	}
	_, port, _ := net.SplitHostPort(bound.String())
	return net.JoinHostPort(host, port)
}

// consoleLink returns the URL of this node's console, or "" if it has none or knows no host for it.
func (o *serveOptions) consoleLink(clients *server.Server, peerAddr string) string {
	if o.http == "" || o.consoleURL != "" {
		return o.consoleURL
	}
	link := url.URL{Scheme: "http", Host: o.dialableAddr(o.http, clients.HTTPAddr(), peerAddr), Path: "/"}
	if isWildcard(link.Hostname()) {
		return ""
	}
	if o.credentials.certificate != "" {
		link.Scheme = "https"
	}
	return link.String()
}

// profile returns the function for cluster.Config.Profile, which adds the addresses to what the server knows.
func (o *serveOptions) profile(clients *server.Server, peerAddr string) func() member.Profile {
	consoleURL := o.consoleLink(clients, peerAddr)
	sentinelAddr := ""
	if o.sentinelListen != "" {
		sentinelAddr = o.sentinelAddr(clients.SentinelAddr(), o.clientAddr(clients.Addr(), peerAddr))
	}
	return func() member.Profile {
		profile := clients.Profile()
		profile.ConsoleURL = consoleURL
		profile.SentinelAddr = sentinelAddr
		return profile
	}
}
