package server_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"quorill/cluster"
	"quorill/cluster/clustertest"
	"quorill/cluster/member"
	"quorill/internal/client"
	"quorill/server"
)

// withSentinelPort has a node report a Sentinel port whose address shows its name.
func withSentinelPort(config *cluster.Config) {
	addr := config.Name + ".example:26379"
	config.Profile = func() member.Profile { return member.Profile{SentinelAddr: addr} }
}

// serveSentinel puts a server before a node, and returns the address of its Sentinel port.
func serveSentinel(t *testing.T, node *cluster.Node, credentials server.Credentials) string {
	return serve(t, node, server.Config{SentinelListen: "127.0.0.1:0", Credentials: credentials}).SentinelAddr().String()
}

// otherSentinels returns the address and the flags of each instance in SENTINEL SENTINELS.
func otherSentinels(u user) string {
	var found []string
	for _, other := range u.do("SENTINEL SENTINELS quorill").Items {
		found = append(found, other.Field("ip").Text+":"+other.Field("port").Text+" "+other.Field("flags").Text)
	}
	slices.Sort(found)
	return strings.Join(found, "; ")
}

func awaitOtherSentinels(u user, want string) {
	u.t.Helper()
	eventually(u.t, "the other Sentinels are "+want, func() bool { return otherSentinels(u) == want })
}

// Lettuce listens in this way, and never sends SENTINEL on that connection.
func TestEveryPatternOnTheSentinelPortHearsEventsAndNoMessages(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, advertised)
	var servers []*server.Server
	for _, node := range c.Nodes {
		servers = append(servers, serve(t, node, server.Config{SentinelListen: "127.0.0.1:0"}))
	}
	master := advertisedMasterOf(connect(t, servers[0].Addr().String()))
	other := servers[(master+1)%3]
	resp2, resp3 := connect(t, other.SentinelAddr().String()), connect(t, other.SentinelAddr().String())
	resp3.do("HELLO 3")
	for _, listener := range []user{resp2, resp3} {
		listener.do("PSUBSCRIBE *")
		listener.do("SUBSCRIBE news")
	}

	application, subscriber := connect(t, other.Addr().String()), connect(t, other.Addr().String())
	subscriber.do("SUBSCRIBE news")
	application.send("PUBLISH news private", "PUBSUB NUMPAT")
	application.expect("1", "0")
	subscriber.expect(`["message", "news", "private"]`)

	c.Nodes[master].Retire(t.Context())
	old := fmt.Sprintf("n%d.example 6379", master+1)
	for _, listener := range []user{resp2, resp3} {
		down, switched := listener.receive(), listener.receive()
		now := fmt.Sprintf("n%d.example 6379", advertisedMasterOf(application)+1)
		got := fmt.Sprint(down.Items, switched.Items)
		want := fmt.Sprintf(`["pmessage" "*" "+sdown" "master quorill %s"] ["pmessage" "*" "+switch-master" "quorill %[1]s %s"]`, old, now)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// StackExchange.Redis takes the kind of a server from INFO, and checks the master's ROLE.
func TestOnlyTheSentinelPortCallsItselfASentinel(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1, advertised).Nodes[0], server.Config{SentinelListen: "127.0.0.1:0"})
	for _, port := range []struct {
		addr       net.Addr
		mode, role string
	}{{s.Addr(), "standalone", `["master", …`}, {s.SentinelAddr(), "sentinel", `["sentinel", ["quorill"]]`}} {
		u := connect(t, port.addr.String())
		info := u.do("INFO server")
		got := fmt.Sprint(u.do("HELLO").Field("mode").Text, " ", info.InfoField("redis_mode"), " 127.0.0.1:", info.InfoField("tcp_port"))
		if want := fmt.Sprint(port.mode, " ", port.mode, " ", port.addr); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		u.check("ROLE", port.role)
		u.check(askMaster, `["n1.example", "6379"]`)
	}
	u := connect(t, s.SentinelAddr().String())
	u.send("SET k v", "PUBLISH c m")
	u.expect("(error) ERR unknown command 'SET'…", "(error) ERR Only HELLO messages…")
}

// A rolling upgrade brings Sentinel ports to one node after another.
func TestSentinelPortsAreNamedAsTheyAppear(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, advertised, func(config *cluster.Config) {
		if config.Name == "n1" {
			withSentinelPort(config)
		}
	})
	s := serve(t, c.Nodes[0], server.Config{SentinelListen: "127.0.0.1:0"})
	u, listener := connect(t, s.SentinelAddr().String()), connect(t, s.SentinelAddr().String())
	eventually(t, "n1 leads", func() bool { return connect(t, s.Addr().String()).do("Q.TRANSFER n1").Text == "n1" })
	listener.do("SUBSCRIBE +sentinel")
	u.check("SENTINEL SENTINELS quorill", "[]")

	c.Stop(1)
	withSentinelPort(&c.Configs[1])
	c.Start(1)
	awaitOtherSentinels(u, "n2.example:26379 sentinel")
	id := u.do("SENTINEL SENTINELS quorill").Items[0].Field("runid").Text
	listener.expect(`["message", "+sentinel", "sentinel ` + id + ` n2.example 26379 @ quorill n…`)
	others := u.do("SENTINEL MASTER quorill").Field("num-other-sentinels").Text
	if summary := u.do("INFO").InfoField("master0"); others != "1" || !strings.HasSuffix(summary, "sentinels=2") {
		t.Errorf("there are %s other Sentinels, and INFO has %s", others, summary)
	}
	awaitOtherSentinels(connect(t, s.Addr().String()), "n2.example:6379 sentinel; n3.example:6379 sentinel")

	c.Stop(1)
	awaitOtherSentinels(u, "n2.example:26379 s_down,sentinel,disconnected")
	c.Configs[1].Profile = nil
	c.Start(1)
	awaitOtherSentinels(u, "")
}

func TestASentinelPortWithoutALeaderSendsClientsElsewhere(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3, advertised)
	_, follower, _ := c.Roles()
	addr := serveSentinel(t, c.Nodes[follower], server.Credentials{})
	listener := connect(t, addr)
	listener.do("SUBSCRIBE +switch-master")
	c.Isolate(follower)
	listener.expectClosed()

	connect(t, addr).check("PSUBSCRIBE *", `["psubscribe", "*", 1]`)
	u := connect(t, addr)
	u.send("PING", askMaster)
	u.expect("PONG", "(error) IDONTKNOW…")
	u.expectClosed()
}

func TestTheSentinelPortHasTheSameUsers(t *testing.T) {
	t.Parallel()
	config := server.Config{SentinelListen: "127.0.0.1:0", Credentials: server.Credentials{Users: users}}
	s := serve(t, clustertest.Start(t, 1, advertised).Nodes[0], config)
	addr := s.SentinelAddr().String()
	stranger := connect(t, addr)
	stranger.send(askMaster, "PSUBSCRIBE *", "INFO", "AUTH ops wrong")
	stranger.expect("(error) NOAUTH…", "(error) NOAUTH…", "(error) NOAUTH…", "(error) WRONGPASS…")
	producer := login(t, addr, "producer")
	producer.send(askMaster, "PSUBSCRIBE *")
	producer.expect("(error) NOPERM…", "(error) NOPERM…")
	ops := login(t, addr, "ops")
	ops.check(askMaster, `["n1.example", "6379"]`)
	must(t, s.Reload(server.Credentials{Users: "user ops on >changed +@all"}))
	ops.expectClosed()
}

func TestAFailedLoginIsLoggedWithItsPort(t *testing.T) {
	t.Parallel()
	s := startLogged(t)
	connect(t, s.SentinelAddr().String()).check("AUTH ops wrong", "(error) WRONGPASS…")
	connect(t, s.addr).check("AUTH app wrong", "(error) WRONGPASS…")
	s.expect(t, `(user=\w+ port=\w+)`, "user=ops port=sentinel", "user=app port=client")
}

// startRealSentinels returns the address of one of two Sentinels that watch a real Redis.
func startRealSentinels(t *testing.T, password string) (addr string) {
	host, port, _ := net.SplitHostPort(startRedis(t))
	for range 2 {
		path := filepath.Join(t.TempDir(), "sentinel.conf")
		must(t, os.WriteFile(path, fmt.Appendf(nil, "sentinel monitor quorill %s %s 2\nrequirepass %s\n", host, port, password), 0o600))
		addr = startRedisWith(t, path, "--sentinel")
	}
	u := connect(t, addr)
	u.check("AUTH "+password, "OK")
	eventually(t, "the Sentinels have met", func() bool { return strings.HasPrefix(u.do("SENTINEL CKQUORUM quorill").Text, "OK 2") })
	return addr
}

// blurSentinel hides the addresses, IDs and timers in which two Sentinels differ. Their types, and the
// names and order of all fields, still show.
func blurSentinel(args []string, v client.Value) client.Value {
	hideValues := func(instance client.Value) {
		compared := []string{"flags", "role-reported", "num-slaves", "num-other-sentinels", "quorum", "voted-leader"}
		for pair := range slices.Chunk(instance.Items, 2) {
			if !slices.Contains(compared, pair[0].Text) {
				pair[1].Text = ""
			}
		}
	}
	switch line := strings.Join(args, " "); {
	case v.Kind == client.Error:
	case args[0] == "INFO":
		v.Text = outlineOfInfo(v.Text)
	case line == "SENTINEL MYID":
		v.Text = fmt.Sprint(len(v.Text), " digits")
	case line == askMaster:
		v.Items[1].Text = ""
	case line == "SENTINEL MASTER quorill":
		hideValues(v)
	case line == "SENTINEL MASTERS", line == "SENTINEL SENTINELS quorill":
		for _, instance := range v.Items {
			hideValues(instance)
		}
	case args[0] != "ROLE":
		return blur(args, v)
	}
	return v
}

// outlineOfInfo keeps the titles, the mode, and the Sentinel section but for the master's address.
func outlineOfInfo(text string) (outline string) {
	for line := range strings.Lines(text) {
		for _, prefix := range []string{"#", "redis_mode:", "redis_version:", "role:", "sentinel_", "master0:"} {
			if strings.HasPrefix(line, prefix) {
				fields := strings.Split(line, ",")
				fields = slices.DeleteFunc(fields, func(field string) bool { return strings.HasPrefix(field, "address=") })
				outline += strings.Join(fields, ",")
			}
		}
	}
	return outline
}

func TestDifferentialSentinelPort(t *testing.T) {
	realAddr := startRealSentinels(t, "sesame")
	c := clustertest.Start(t, 2, withSentinelPort, func(config *cluster.Config) { config.ClientAddr = "127.0.0.1:6379" })
	ourAddr := serveSentinel(t, c.Nodes[0], server.Credentials{Password: "sesame"})
	u := connect(t, ourAddr)
	u.check("AUTH sesame", "OK")
	awaitOtherSentinels(u, "n2.example:26379 sentinel")

	for _, protocol := range []string{"2", "3"} {
		redis, ours := connect(t, realAddr), connect(t, ourAddr)
		for _, line := range []string{
			"PING", askMaster, "GET k", "HELLO " + protocol, "AUTH wrong", "HELLO " + protocol + " AUTH default sesame SETNAME app",
			"AUTH sesame", "HELLO", "HELLO 4", "PING", "PING text", "ROLE", "ROLE x", "ACL WHOAMI",
			"CLIENT GETNAME", "CLIENT SETNAME other", "CLIENT SETINFO lib-name x", "CLIENT ID", "CLIENT TRACKING ON OPTIN", "CLIENT NONE",
			"INFO", "INFO all", "INFO everything", "INFO default", "INFO server", "INFO sentinel", "INFO replication", "INFO keyspace",
			"INFO memory cpu", "COMMAND INFO get", "COMMAND DOCS get", "COMMAND GETKEYS get k",
			askMaster, "SENTINEL MASTERS", "SENTINEL MASTER quorill", "SENTINEL SENTINELS quorill", "SENTINEL REPLICAS quorill",
			"SENTINEL SLAVES quorill", "SENTINEL CKQUORUM quorill", "SENTINEL MYID", "SENTINEL", "SENTINEL NONE", "SENTINEL MASTER",
			"SENTINEL GET-MASTER-ADDR-BY-NAME x", "SENTINEL MASTER x", "SENTINEL SENTINELS x", "SENTINEL REPLICAS x", "SENTINEL CKQUORUM x",
			"GET k", "XADD s * f v", "SELECT 0", "ECHO x", "MULTI", "EVAL return 0", "CONFIG GET save", "CLUSTER NODES", "Q.STATUS",
			"PUBSUB NUMPAT", "SSUBSCRIBE c", "RESET", "QUIT", "PUBLISH c m", "PUBLISH +switch-master m", "PUBLISH c",
			"UNSUBSCRIBE", "SUBSCRIBE c", "PSUBSCRIBE c*", "PING", "ROLE", "GET k", "UNSUBSCRIBE c", "PUNSUBSCRIBE", "PING",
		} {
			args := split(t, line)
			want, got := blurSentinel(args, redis.do(line)).String(), blurSentinel(args, ours.do(line)).String()
			if got != want {
				t.Errorf("%s in RESP%s\nRedis: %s\nours:  %s", line, protocol, want, got)
			}
		}
		want := slices.DeleteFunc(commandNames(redis), func(name string) bool { return name == "shutdown" })
		if got := commandNames(ours); !slices.Equal(got, want) {
			t.Errorf("COMMAND has %v, and in Redis %v", got, want)
		}
	}
}

func TestDifferentialRulesOfASentinel(t *testing.T) {
	redis := connect(t, startRealSentinels(t, "sesame"))
	redis.check("AUTH sesame", "OK")
	rules := "user u on >u +@all"
	for _, name := range redis.do("COMMAND LIST").Items {
		rules += " -" + name.Text
	}
	login(t, startWithUsers(t, rules), "u").check("SENTINEL MYID", "(error) NOPERM…")
}

func commandNames(u user) (names []string) {
	for _, info := range u.do("COMMAND").Items {
		names = append(names, info.Items[0].Text)
	}
	return slices.Sorted(slices.Values(names))
}
