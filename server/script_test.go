package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/server"
)

func TestAScriptIsHeldToItsUsersRights(t *testing.T) {
	t.Parallel()
	const users = `user ops on >ops ~* &* +@all
user most on >most ~jobs* &news.* +@all -del -xgroup|create
user few on >few ~* &* +eval +get +@transaction
user reader on >reader ~* +@read +eval_ro
user plain on >plain ~* +@read +@write`
	addr := startOne(t, server.Config{Credentials: server.Credentials{Users: users}})
	ops, most, few, reader := login(t, addr, "ops"), login(t, addr, "most"), login(t, addr, "few"), login(t, addr, "reader")
	const call, failure = `EVAL "return redis.call(unpack(ARGV))" 0 `, "(error) ERR ACL failure in script: "
	most.check(call+"RPUSH jobs a", "1")
	most.check(call+"PUBLISH news.today m", "0")
	most.check(call+"GET secret", failure+"No permissions to access a key script: …")
	most.check(call+"RENAME jobs secret", failure+"No permissions to access a key…")
	most.check(call+"SPUBLISH other m", failure+"No permissions to access a channel…")
	most.check(call+"DEL jobs", failure+"User most has no permissions to run the 'del' command…")
	most.check(call+"XGROUP CREATE jobs2 g 0 MKSTREAM", failure+"User most has no permissions to run the 'xgroup|create' command…")
	most.check(`EVAL "return 1" 1 secret`, "(error) NOPERM No permissions to access a key")
	most.check(`EVAL "local may = redis.acl_check_cmd return {may('GET', 'jobs'), may('GET', 'x'), may('DEL', 'jobs')}" 0`, "[1, nil, nil]")

	few.send("MULTI", call+"GET k", call+"GETDEL k", "PING", "EXEC")
	few.expect("OK", "QUEUED", "QUEUED", "(error) NOPERM…", "(error) EXECABORT…")
	few.send("MULTI", call+"GET k", "UNWATCH", call+"GETDEL k", "EXEC")
	few.expect("OK", "QUEUED", "QUEUED", "QUEUED", "[nil, OK, "+failure+"User few has no permissions to run the 'getdel'…")
	reader.check(`EVAL_RO "return redis.call('LLEN', 'jobs')" 0`, "1")
	login(t, addr, "plain").check(`EVAL_RO "return 1" 0`, "(error) NOPERM…")

	// A dead letter names its own stream, which is then no argument of the command.
	ops.send("XGROUP CREATE secret g 0 MKSTREAM", "Q.POLICY secret g ACK-TIMEOUT 1000")
	ops.expect("OK", "OK")
	most.check("XADD jobs:dead 1 f v q-stream secret q-group g q-id 9 q-deliveries 1 q-reason fatal", `"1-0"`)
	most.check(call+"Q.REDRIVE jobs:dead", `["returned", 0, "appended", 0, "remaining", 1, "problem", "1-0 stays: this user…`)
}

func TestAScriptKnowsEveryCommandOfTheServer(t *testing.T) {
	t.Parallel()
	u := connect(t, startOne(t, server.Config{}))
	for _, name := range u.do("COMMAND LIST").Items {
		reply := u.do(`EVAL_RO "return redis.pcall(unpack(ARGV))" 0 ` + strings.ReplaceAll(name.Text, "|", " "))
		if strings.Contains(reply.Text, "Unknown Redis command") {
			t.Errorf("a script is told that %s is unknown", name.Text)
		}
	}
	u.check(`EVAL "return redis.call('q.say', 'x')" 0`, "(error) ERR Unknown Redis command…")
}

func TestScriptsWorkOnEveryNodeAndPublishToAll(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	subscriber, worker := connect(t, c.addrs[0]), connect(t, c.addrs[1])
	subscriber.check("SUBSCRIBE events", `["subscribe", "events", 1]`)
	hash := connect(t, c.addrs[2]).do(`SCRIPT LOAD "redis.call('PUBLISH', 'events', ARGV[1]) return redis.call('RPUSH', 'l', ARGV[1])"`).Text
	for i, addr := range c.addrs {
		worker.send("BLPOP l 0")
		connect(t, addr).check(fmt.Sprint("EVALSHA ", hash, " 0 job", i), "1")
		subscriber.expect(fmt.Sprintf(`["message", "events", "job%d"]`, i))
		worker.expect(fmt.Sprintf(`["l", "job%d"]`, i))
	}
}
