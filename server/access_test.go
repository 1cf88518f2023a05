package server_test

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/internal/client"
	"quorill/server"
)

var users = fmt.Sprintf(`# The passwords are the names.
user ops on >ops ~* &* +@all

user producer on #%x ~jobs* &news.* +@write +@read +@transaction +@pubsub +@connection -@dangerous -del
user tenant on >tenant ~jobs* +@all
user gone off >gone ~* +@all
`, sha256.Sum256([]byte("producer")))

func login(t *testing.T, addr, name string) user {
	u := connect(t, addr)
	u.check("AUTH "+name+" "+name, "OK")
	return u
}

func TestUsersKeepToTheirCommandsKeysAndChannels(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, follower, _ := c.Roles()
	addr := serve(t, c.Nodes[follower], server.Config{Credentials: server.Credentials{Users: users}}).Addr().String()
	stranger := connect(t, addr)
	stranger.send("XLEN jobs", "AUTH default x", "AUTH gone gone", "AUTH producer ops", "HELLO 3 AUTH ops x")
	stranger.expect("(error) NOAUTH…", "(error) WRONGPASS…", "(error) WRONGPASS…", "(error) WRONGPASS…", "(error) WRONGPASS…")

	const noCommand, noKey, noChannel = "(error) NOPERM User producer has no permissions to run the…",
		"(error) NOPERM No permissions to access a key", "(error) NOPERM No permissions to access a channel"
	ops, producer, tenant := login(t, addr, "ops"), login(t, addr, "producer"), login(t, addr, "tenant")
	producer.send("XADD jobs 1 f v", "XGROUP CREATE jobs g 0", "PUBLISH news.today m")
	producer.expect(`"1-0"`, "OK", "0")
	for _, line := range []string{"FLUSHALL", "FLUSHDB", "DEL jobs", "Q.BACKUP", "Q.MEMBER REMOVE n1", "Q.TRANSFER", "CONFIG GET *", "SLOWLOG GET", "CLIENT KILL ID 1"} {
		producer.check(line, noCommand)
	}
	for _, line := range []string{"XADD secret * f v", "RENAME jobs secret", "XREAD STREAMS jobs secret 0 0", "LMPOP 2 jobs2 secret LEFT", "WATCH secret",
		"XREADGROUP GROUP streams streams STREAMS secret >", "Q.POLICY jobs g MAX-DELIVERIES 1 DEAD-LETTER secret", "MSET jobs2 v secret v"} {
		producer.check(line, noKey)
	}
	for _, line := range []string{"PUBLISH other m", "SUBSCRIBE news.a other", "PSUBSCRIBE news.a*"} {
		producer.check(line, noChannel)
	}
	producer.send("MULTI", "XADD jobs 2 f v", "SET secret v", "EXEC", "XLEN jobs")
	producer.expect("OK", "QUEUED", noKey, "(error) EXECABORT…", "1")
	tenant.check("Q.BACKUP", noKey)

	// A dead letter names its own stream, and anybody may write one.
	ops.send("XGROUP CREATE secret g 0 MKSTREAM", "Q.POLICY secret g ACK-TIMEOUT 1000")
	ops.expect("OK", "OK")
	tenant.send("XADD jobs:dead 1 f forged q-stream secret q-group g q-id 9 q-deliveries 1 q-reason fatal", "Q.REDRIVE jobs:dead", "MULTI", "PING", "Q.REDRIVE jobs:dead", "EXEC")
	const refused = `["returned", 0, "appended", 0, "remaining", 1, "problem", "1-0 stays: this user may not write to its stream"]`
	tenant.expect(`"1-0"`, refused, "OK", "QUEUED", "QUEUED", "[PONG, "+refused+"]")
	ops.check("Q.REDRIVE jobs:dead", `["returned", 0, "appended", 1…`)
	tenant.check("ACL WHOAMI", `"tenant"`)
	c.Agree()
}

func TestAReloadClosesOnlyTheUsersThatChanged(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{Credentials: server.Credentials{Users: users}})
	ops, tenant := login(t, s.Addr().String(), "ops"), login(t, s.Addr().String(), "tenant")
	tenant.send("BLPOP jobs 0")
	ops.awaitBlocked(1)
	if s.Reload(server.Credentials{Users: "user ops on (~*)"}) == nil {
		t.Fatal("a selector was accepted")
	}
	must(t, s.Reload(server.Credentials{Users: strings.NewReplacer("~jobs* +@all", "~other +@all", "\n", "\r\n").Replace(users)}))
	tenant.expectClosed()
	ops.check("PING", "PONG")
	login(t, s.Addr().String(), "tenant").check("LPOP jobs", "(error) NOPERM…")
}

func TestABadRuleIsRefusedAndNoPasswordIsRepeated(t *testing.T) {
	for text, cause := range map[string]string{
		"user a on >open sesame":       "line 1: word 5",
		"user a on > ~*":               "is empty",
		"user a on #sesame":            "64 hexadecimal",
		"\nuser a %X~jobs":             "line 2: word 3: a rule that starts with %",
		"user a +@all -config|gett":    `no command or category "config|gett"`,
		"user a on >sesame  - ~*":      "the dash that sha256sum prints",
		"\n\nuser a +@all -flushal":    `line 3: word 4: there is no command or category "flushal"`,
		"user a -@risky":               `no command or category "@risky"`,
		"user a +select|0":             "one first argument only",
		"user a\nuser a":               "defined twice",
		"sesame":                       `must start with "user"`,
		"user >sesame\nuser >sesame":   "name is missing",
		"# nobody":                     "no user",
		"user default on >sesame ~job": "keep one",
	} {
		_, err := server.Listen("127.0.0.1:0", server.Config{Credentials: server.Credentials{Users: text, Password: "sesame"}, Log: slog.Default()})
		if got := fmt.Sprint(err); !strings.Contains(got, cause) || strings.Contains(got, "sesame") {
			t.Errorf("%q gave %v, want %q", text, err, cause)
		}
	}
}

// Users' rules are written for Redis's categories.
func TestDifferentialCategories(t *testing.T) {
	redis, ours := connect(t, startRedis(t)), connect(t, startOne(t, server.Config{}))
	categories := func(info client.Value) (names []string) {
		for _, item := range info.Items[6].Items {
			names = append(names, item.Text)
		}
		return slices.Sorted(slices.Values(names))
	}
	for _, name := range ours.do("COMMAND LIST").Items {
		own, theirs := ours.do("COMMAND INFO " + name.Text).Items[0], redis.do("COMMAND INFO " + name.Text).Items[0]
		// Sentinel clients ask ROLE, whoever they log in as.
		if !theirs.Absent && len(own.Items[9].Items) == 0 && name.Text != "role" && !slices.Equal(categories(own), categories(theirs)) {
			t.Errorf("%s has %v, and in Redis %v", name.Text, categories(own), categories(theirs))
		}
	}
}
