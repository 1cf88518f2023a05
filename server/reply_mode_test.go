package server_test

import (
	"strings"
	"testing"

	"quorill/server"
)

// A transcript cannot hold a command that has no reply, so these cases are kept here. With -redis
// they are also put to Redis.
func TestClientReplyChoosesWhichRepliesAreSent(t *testing.T) {
	t.Parallel()
	addrs := []string{startOne(t, server.Config{})}
	if *redisServer != "" {
		addrs = append(addrs, startRedis(t))
	}
	expand := strings.NewReplacer("ON", "CLIENT REPLY ON", "OFF", "CLIENT REPLY OFF", "SKIP", "CLIENT REPLY SKIP")
	for _, c := range []struct{ commands, replies string }{
		{"ON; CLIENT REPLY maybe", "OK; (error) ERR syntax error"},
		{"INCR n; SKIP; INCR n; INCR n; SKIP; GET n; GET n", `1; 3; "3"`},
		{"INCR n; OFF; INCR n; GET n; nonsense; CLIENT REPLY maybe; INCR n; ON; GET n", `1; OK; "3"`},
		{"SKIP; SKIP; ECHO 1; ECHO 2", `"2"`},
		{"SKIP; ON; ECHO 1", `OK; "1"`},
		{"SKIP; OFF; ECHO 1; ECHO 2; ON", "OK"},
		{"OFF; SKIP; ECHO 1; ECHO 2; ON; ECHO 3", `OK; "3"`},
		{"SKIP; nonsense; ECHO 1", `"1"`},
		{"OFF; RESET; ECHO 1", `RESET; "1"`},
		{"SKIP; RESET; ECHO 1", `"1"`},
		{"SKIP; MULTI; INCR n; EXEC", "QUEUED; [1]"},
		{"OFF; MULTI; INCR n; PING; EXEC; ON; GET n", `OK; "1"`},
		{"SKIP; BLPOP q 0.001; ECHO 1", `"1"`},
		{"RPUSH q a b; SKIP; LPOP q; LPOP q", `2; "b"`},
		{"OFF; HELLO 3; ON; GET n", "OK; null"},
		{"OFF; SUBSCRIBE c; PING; UNSUBSCRIBE; PING; ON", `["subscribe", "c", 1]; ["unsubscribe", "c", 0]; OK`},
		{
			"OFF; HELLO 3; SSUBSCRIBE c; SPUBLISH c m; SUNSUBSCRIBE; ON",
			`>["ssubscribe", "c", 1]; >["smessage", "c", "m"]; >["sunsubscribe", "c", 0]; OK`,
		},
	} {
		for _, addr := range addrs {
			t.Log(addr, c.commands)
			u := connect(t, addr)
			u.check("FLUSHALL", "OK")
			u.send(strings.Split(expand.Replace(c.commands)+"; ECHO end", "; ")...)
			u.expect(strings.Split(c.replies+`; "end"`, "; ")...)
		}
	}
}

func TestRepliesThatAreOffChangeNothingElse(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, _ := c.Roles()
	observer, producer := connect(t, c.addrs[follower]), connect(t, c.addrs[leader])

	producer.send("MULTI", "CLIENT REPLY OFF", "DISCARD")
	producer.expect("OK", "(error) ERR Command not allowed inside a transaction", "OK")

	// A client that is waiting gets messages, and takes nothing once it has gone.
	gone := connect(t, c.addrs[follower])
	gone.send("CLIENT REPLY OFF", "HELLO 3", "SUBSCRIBE c")
	gone.expect(`>["subscribe", "c", 1]`)
	block(gone, observer, "BLPOP q 0")
	producer.do("PUBLISH c m")
	gone.expect(`>["message", "c", "m"]`)
	must(t, gone.Close())
	producer.send("RPUSH q job", "LLEN q")
	producer.expect("1", "1")

	// Writes are applied although their client leaves at once.
	hasty := connect(t, c.addrs[follower])
	hasty.write("CLIENT REPLY OFF\r\n" + strings.Repeat("INCR n\r\n", 2000))
	must(t, hasty.Close())
	eventually(t, "all writes are applied", func() bool { return producer.do("GET n").Text == "2000" })

	// A write that got no outcome is never followed by an OK.
	c.Isolate(follower)
	observer.send("CLIENT REPLY OFF", "INCR n", "CLIENT REPLY ON")
	observer.expectClosed()
}
