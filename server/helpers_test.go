package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/internal/client"
	"quorill/server"
	"quorill/server/request"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	must       = clustertest.Must
	eventually = clustertest.Eventually
)

// serve puts a server before a node, until the test ends.
func serve(t testing.TB, node *cluster.Node, config server.Config) *server.Server {
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	s, err := server.Listen("127.0.0.1:0", config)
	must(t, err)
	s.Serve(node)
	t.Cleanup(func() { s.Shutdown(t.Context()) })
	return s
}

// startOne returns the address of a cluster of one.
func startOne(t testing.TB, config server.Config) string {
	return serve(t, clustertest.Start(t, 1).Nodes[0], config).Addr().String()
}

// A trio is a cluster of three, with a server on each node.
type trio struct {
	*clustertest.Cluster
	servers []*server.Server
	addrs   []string
}

func startThree(t testing.TB, adjust ...func(*cluster.Config)) trio {
	c := trio{Cluster: clustertest.Start(t, 3, adjust...)}
	for _, node := range c.Nodes {
		s := serve(t, node, server.Config{})
		c.servers, c.addrs = append(c.servers, s), append(c.addrs, s.Addr().String())
	}
	return c
}

// A user is a connection that fails the test if it breaks.
type user struct {
	*client.Conn
	t testing.TB
}

func connect(t testing.TB, addr string) user {
	t.Helper()
	c, err := client.Dial(context.Background(), addr, clustertest.Timeout)
	must(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return user{c, t}
}

// split reads a command as redis-cli would.
func split(t testing.TB, line string) (args []string) {
	t.Helper()
	words, err := request.Parse([]byte(line+"\n"), nil)
	must(t, err)
	for _, word := range words {
		args = append(args, string(word))
	}
	return args
}

func (u user) send(lines ...string) {
	u.t.Helper()
	var commands [][]string
	for _, line := range lines {
		commands = append(commands, split(u.t, line))
	}
	must(u.t, u.Send(commands...))
}

func (u user) write(raw string) {
	u.t.Helper()
	_, err := io.WriteString(u, raw)
	must(u.t, err)
}

func (u user) receive() client.Value {
	u.t.Helper()
	v, err := u.Receive()
	must(u.t, err)
	return v
}

func (u user) do(line string) client.Value {
	u.t.Helper()
	u.send(line)
	return u.receive()
}

// expect checks the next replies. A wanted reply that ends in … is a prefix.
func (u user) expect(replies ...string) {
	u.t.Helper()
	for _, want := range replies {
		got := u.receive().String()
		if prefix, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, prefix)) {
			u.t.Fatalf("got %.300s, want %.300s", got, want)
		}
	}
}

func (u user) check(line, want string) {
	u.t.Helper()
	u.send(line)
	u.expect(want)
}

func (u user) expectClosed() {
	u.t.Helper()
	if v, err := u.Receive(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		u.t.Fatalf("got %.300s and error %v, want a closed connection", v, err)
	}
}

// awaitBlocked waits until n clients of the user's node are blocked.
func (u user) awaitBlocked(n int) {
	u.t.Helper()
	eventually(u.t, fmt.Sprint(n, " clients are blocked"), func() bool {
		return u.do("INFO clients").InfoField("blocked_clients") == fmt.Sprint(n)
	})
}

// fill appends entries 1-0 to n-0.
func (u user) fill(key string, n int, value string) {
	u.t.Helper()
	var commands [][]string
	for i := range n {
		commands = append(commands, []string{"XADD", key, fmt.Sprint(i + 1), "f", value})
	}
	must(u.t, u.Send(commands...))
	for i := range n {
		u.expect(fmt.Sprintf(`"%d-0"`, i+1))
	}
}
