package server_test

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"quorill/cluster/clustertest"
	"quorill/server"
)

// connectAs returns a connection that has a name, and its ID.
func connectAs(t *testing.T, addr, name string) (user, string) {
	u := connect(t, addr)
	u.check("CLIENT SETNAME "+name, "OK")
	return u, u.do("CLIENT ID").String()
}

// awaitNames waits until CLIENT LIST shows these names and no others. It must wait, because a node
// that a busy machine holds up is left out.
func (u user) awaitNames(options, want string) {
	u.t.Helper()
	name := regexp.MustCompile(` name=(\S+)`)
	eventually(u.t, fmt.Sprintf("CLIENT LIST %s shows %q", options, want), func() bool {
		listed := u.do("CLIENT LIST " + options)
		if listed.HasCode("ERR") {
			u.t.Fatal(listed)
		}
		var names []string
		for _, match := range name.FindAllStringSubmatch(listed.Text, -1) {
			names = append(names, match[1])
		}
		slices.Sort(names)
		return strings.Join(names, " ") == want
	})
}

// checkRemote is check for a command that finds nobody if another node is slow to answer.
func (u user) checkRemote(line, want string) {
	u.t.Helper()
	var got string
	eventually(u.t, line+" finds its client", func() bool {
		got = u.do(line).String()
		return got != "0" && got != "(error) ERR No such client"
	})
	if !strings.HasPrefix(got, want) {
		u.t.Fatalf("%s: got %s, want %s", line, got, want)
	}
}

func TestClientListCoversTheNodesThatAnswer(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	var ids []string
	var clients []user
	for i, name := range []string{"a", "bull:cQ==:w:b", "c"} {
		u, id := connectAs(t, c.addrs[i], name)
		if n, err := strconv.ParseInt(id, 10, 64); err != nil || n < 1 || n >= 1<<53 || slices.Contains(ids, id) {
			t.Fatalf("the ID %s comes after %s", id, ids)
		}
		clients, ids = append(clients, u), append(ids, id)
	}
	clients[2].check("SSUBSCRIBE s", `["ssubscribe", "s", 1]`)
	for _, addr := range c.addrs {
		u := connect(t, addr)
		u.awaitNames("", "a bull:cQ==:w:b c")
		u.awaitNames("TYPE pubsub", "c")
		u.awaitNames("TYPE normal", "a bull:cQ==:w:b")
		u.awaitNames(fmt.Sprint("ID ", ids[2], " 7 ", ids[0], " ", ids[2]), "a c")
		u.awaitNames("NODE n3", "c")
		u.awaitNames("NODE n3 TYPE normal", "")
		u.awaitNames("NODE n3 ID "+ids[0], "")
		u.check("CLIENT LIST NODE n4", "(error) ERR No such node 'n4'")
	}
	expectText(t, connect(t, c.addrs[2]).do("CLIENT LIST ID "+ids[2]).Text, "flags=P", "sub=0 psub=0 ssub=1")

	c.Isolate(2)
	clients[0].awaitNames("", "a bull:cQ==:w:b")
	c.servers[1].Shutdown(t.Context())
	c.Stop(1)
	clients[0].awaitNames("", "a")
	c.Network.Heal()
	connectAs(t, c.addrs[2], "back")
	eventually(t, "the node is listed again", func() bool {
		return strings.Contains(clients[0].do("CLIENT LIST").Text, "name=back")
	})
}

// A node of release 0.1.0 does not answer either.
func TestClientListLeavesOutANodeThatHasNoServerYet(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	u, _ := connectAs(t, serve(t, c.Nodes[0], server.Config{}).Addr().String(), "a")
	u.awaitNames("", "a")
	u.check("CLIENT KILL TYPE normal", "0")
}

func TestClientsOfOtherNodesAreUnblockedAndKilled(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	operator, observer := connect(t, c.addrs[0]), connect(t, c.addrs[1])
	worker, id := connectAs(t, c.addrs[1], "worker")
	bystander, _ := connectAs(t, c.addrs[2], "bystander")

	operator.check("CLIENT UNBLOCK "+id, "0")
	block(worker, observer, "BLPOP q 0")
	operator.checkRemote("CLIENT UNBLOCK "+id, "1")
	worker.expect("nil-array")
	block(worker, observer, "BLPOP q 0")
	operator.checkRemote("CLIENT UNBLOCK "+id+" ERROR", "1")
	worker.expect("(error) UNBLOCKED…")

	block(worker, observer, "BLPOP q 0")
	operator.check("CLIENT KILL ID "+id+" NODE n3", "0")
	operator.check("CLIENT KILL ID "+id+" TYPE pubsub", "0")
	operator.checkRemote("CLIENT KILL ID "+id, "1")
	operator.send("RPUSH q job", "LLEN q", "CLIENT KILL ID "+id)
	operator.expect("1", "1", "0")
	worker.expectClosed()

	listener := subscribe(t, c.addrs[2])
	operator.checkRemote("CLIENT KILL TYPE pubsub", "1")
	listener.expectClosed()
	operator.checkRemote("CLIENT KILL LADDR "+c.addrs[1], "1")
	observer.expectClosed()
	bystander.check("PING", "PONG")
	operator.checkRemote(fmt.Sprint("CLIENT KILL ", bystander.LocalAddr()), "OK")
	bystander.expectClosed()

	operator.check("CLIENT KILL NODE n1", "0")
	operator.check("CLIENT KILL NODE n1 SKIPME no", "1")
	operator.expectClosed()
}

func TestAnAddressThatTwoNodesHaveKillsNobody(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, Control: sharePort}
	for i, name := range []string{"a", "b"} {
		conn, err := dialer.DialContext(t.Context(), "tcp", c.addrs[1+i])
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		dialer.LocalAddr = conn.LocalAddr()
		_, err = fmt.Fprintf(conn, "CLIENT SETNAME %s\r\n", name)
		must(t, err)
	}
	operator := connect(t, c.addrs[0])
	operator.awaitNames("", "a b")
	operator.check(fmt.Sprint("CLIENT KILL ", dialer.LocalAddr), "(error) ERR that matches a client of n2 and another of n3…")
	operator.awaitNames("", "a b")
	operator.checkRemote(fmt.Sprint("CLIENT KILL NODE n3 ADDR ", dialer.LocalAddr), "1")
	operator.awaitNames("", "a")
}

// sharePort lets several sockets have one local address.
func sharePort(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(controlErr, err)
}
