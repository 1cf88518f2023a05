package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"quorill/cluster/clustertest"
	"quorill/server"
)

// get returns the status and the body. host and name may be empty; a user's password is its name.
func get(t *testing.T, s *server.Server, path, host, name string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprint("http://", s.HTTPAddr(), path), nil)
	must(t, err)
	if request.Host, request.Close = host, true; name != "" {
		request.SetBasicAuth(name, name)
	}
	return fetch(t, request)
}

func fetch(t *testing.T, request *http.Request) string {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func expectText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if absent, negated := strings.CutPrefix(want, "no "); strings.Contains(got, absent) == negated {
			t.Fatalf("want %q in %.3000s", want, got)
		}
	}
}

func TestTheHTTPPortAsksForTheSameCredentials(t *testing.T) {
	t.Parallel()
	node := clustertest.Start(t, 1).Nodes[0]
	s := serve(t, node, server.Config{HTTP: "127.0.0.1:0", HTTPHosts: []string{"queue.example"}, Credentials: server.Credentials{Users: users}})
	ops := login(t, s.Addr().String(), "ops")
	ops.send("XADD secret 1 f hidden", "XADD jobs 1 f shown")
	ops.expect(`"1-0"`, `"1-0"`)
	entries := func(key string) string { return "/api/rows?key=" + encodeName(key) }
	for _, path := range []string{"/", "/main.js", "/metrics", "/debug/pprof/", "/debug/pprof/heap", "/api/nodes", "/api/queues", entries("jobs")} {
		expectText(t, get(t, s, path, "", "")[:3]+get(t, s, path, "", "gone")[:3]+get(t, s, path, "", "ops")[:3], "401401200")
	}
	expectText(t, get(t, s, "/healthz", "any.example", "")+get(t, s, "/readyz", "any.example", ""), "200 ok\n200 ok")
	expectText(t, get(t, s, "/", "evil.example:80", "ops"), "403 ", "--http-hosts")
	expectText(t, get(t, s, "/", "Queue.example:80", "ops"), "200 ")
	expectText(t, get(t, s, "/debug/pprof/", "", "producer"), "403 ")
	expectText(t, get(t, s, entries("secret"), "", "tenant"), "403 ")
	expectText(t, get(t, s, entries("jobs"), "", "tenant"), "shown")
	expectText(t, get(t, s, "/api/queues?match=secret", "", "tenant"), "200 ", "no secret")
	expectText(t, get(t, s, "/metrics", "scraper.example", "tenant"), `stream="jobs"`, "no secret")

	open := serve(t, node, server.Config{HTTP: "127.0.0.1:0"})
	for _, path := range []string{"/", "/metrics", "/debug/pprof/", "/api/queues"} {
		expectText(t, get(t, open, path, "evil.example", "")[:3]+get(t, open, path, "localhost", "")[:3], "403200")
	}
}

func TestMetricsDescribeQueuesWithinBounds(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0", SlowlogThreshold: time.Nanosecond})
	u := connect(t, s.Addr().String())
	const key = `"a\"\n\xff"`
	u.fill("a\"\n\xff", 3, "v")
	u.send("XGROUP CREATE "+key+" g 0", "Q.POLICY "+key+" g MAX-DELIVERIES 1 DEAD-LETTER dead", "XREADGROUP GROUP g w COUNT 2 STREAMS "+key+" >", "XNACK "+key+" g FAIL IDS 1 1")
	u.expect("OK", "OK", "[…", "1")
	const labels = `{db="0",group="g",stream="a\"\\n\\xff"} `
	expectText(t, get(t, s, "/metrics", "", ""), "group_lag"+labels+"1\n", "group_pending"+labels+"1\n", "group_dead_letters_total"+labels+"1\n",
		"group_oldest_unacked_age_seconds"+labels+"1.", `duration_seconds_count{command="xadd"} 3`, "quorill_raft_leader 1", "metrics_partial 0")

	u.send("SLOWLOG RESET", "AUTH default sesame", "SET k "+strings.Repeat("v", 130), "SLOWLOG LEN")
	u.expect("OK", "OK", "OK", "1")
	expectText(t, u.do("SLOWLOG GET").Items[0].Items[3].String(), `["SET", "k", "vvv`, `v... (2 more bytes)"]`)

	const streams = 1500
	for i := range streams {
		u.send(fmt.Sprint("XGROUP CREATE s", i, " g 0 MKSTREAM"))
	}
	for range streams {
		u.expect("OK")
	}
	metrics := get(t, s, "/metrics", "", "")
	expectText(t, fmt.Sprint(strings.Count(metrics, "\nquorill_stream_entries{"), " series\n", metrics), "1000 series", "metrics_partial 1")
}

func TestMetricsShowWhatAQueueHoldsBackRefusesAndDiscards(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0"})
	u := connect(t, s.Addr().String())
	u.send("XGROUP CREATE s g 0 MKSTREAM", "Q.POLICY s g ORDER-BY k MAX-DELIVERIES 5 DEAD-LETTER dead", "Q.RETAIN s MAX-LEN 4")
	u.expect("OK", "OK", "OK")
	expectSeries := func(full, dropped, heldBack, paused, letters int) {
		t.Helper()
		const stream, group = `{db="0",stream="s"}`, `{db="0",group="g",stream="s"}`
		expectText(t, get(t, s, "/metrics", "", ""),
			fmt.Sprintln("quorill_stream_full"+stream, full),
			fmt.Sprintln("quorill_stream_dropped_total"+stream, dropped),
			fmt.Sprintln("quorill_group_held_back"+group, heldBack),
			fmt.Sprintln("quorill_group_paused"+group, paused),
			fmt.Sprintln("quorill_group_dead_letters_waiting"+group, letters))
	}
	expectSeries(0, 0, 0, 0, 0)

	u.send("XADD s 1 k a", "XADD s 2 k a", "XADD s 3 k a", "XADD s 4 k b")
	u.expect(`"1-0"`, `"2-0"`, `"3-0"`, `"4-0"`)
	expectSeries(1, 0, 2, 0, 0)

	u.send("XREADGROUP GROUP g w COUNT 1 STREAMS s >", "Q.NACK s g w 1 FATAL", "Q.POLICY s g PAUSED ON")
	u.expect("[…", "1", "OK")
	expectSeries(0, 0, 1, 1, 1)

	// The first entry is finished, so only the second counts as dropped.
	u.send("Q.RETAIN s MAX-LEN 2 WHEN-FULL DROP", "Q.POLICY s g PAUSED OFF", "DEL dead")
	u.expect("OK", "OK", "1")
	expectSeries(0, 1, 0, 0, 0)
}

func TestOnlyReadinessDependsOnTheQuorum(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, 3)
	_, follower, _ := c.Roles()
	s := serve(t, c.Nodes[follower], server.Config{HTTP: "127.0.0.1:0"})
	ready := func() bool { return get(t, s, "/readyz", "", "")[:3] == "200" }
	eventually(t, "the node is ready", ready)
	c.Isolate(follower)
	expectText(t, get(t, s, "/readyz", "", "")+get(t, s, "/healthz", "", ""), "503 it has no leader", "200 ok")
	expectText(t, get(t, s, "/api/queues", "", ""), `"stale":true`)
	c.Network.Heal()
	eventually(t, "the node is ready again", ready)
}

func TestMetricsDescribeListsAndTheQueuesOfFrameworks(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0"})
	u := connect(t, s.Addr().String())
	u.send("HSET bull:mail:meta opts.maxLenEvents 10000", "RPUSH bull:mail:wait 1 2", "ZADD bull:mail:prioritized 1 3",
		"ZADD bull:mail:failed 1 4", "RPUSH bull:mail:4:logs line", "SADD other:queues a", "RPUSH other:wait a", "SELECT 2", "RPUSH plain a b c")
	u.expect("1", "2", "1", "1", "1", "1", "1", "OK", "3")
	const mail = `quorill_job_queue_jobs{db="0",framework="BullMQ",prefix="bull:",queue="mail",state=`
	metrics := get(t, s, "/metrics", "", "")
	expectText(t, metrics, mail+`"waiting"} 3`, mail+`"active"} 0`, mail+`"delayed"} 0`, mail+`"failed"} 1`,
		`quorill_list_length{db="2",list="plain"} 3`, `list="other:wait"} 1`, "no :logs", "metrics_partial 0")
	expectText(t, fmt.Sprint(strings.Count(metrics, "\nquorill_job_queue_jobs{"), " series"), "4 series")
}

func TestFrameworksAreFoundAmongKeysWithLikeNames(t *testing.T) {
	t.Parallel()
	const users = "user ops on >ops ~* +@all\nuser tenant on >tenant ~processes ~schedule ~retry ~dead +@all"
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0", Credentials: server.Credentials{Users: users}})
	u := login(t, s.Addr().String(), "ops")
	const decoys = 300
	for i := range decoys {
		u.send(fmt.Sprintf(`EVAL "for n = 1, 100 do redis.call('SADD', KEYS[1], n) end return 1" 1 user:%d:queues`, i))
	}
	for range decoys {
		u.expect("1")
	}
	u.send("SADD _kombu.binding.celery celery::celery", "RPUSH celery:3 a b", "RPUSH celery:5 c",
		"SADD processes host:1", "HSET host:1 busy 7", "ZADD retry 1 job")
	u.expect("1", "2", "1", "1", "1", "1")
	expectText(t, get(t, s, "/metrics", "", "ops"), `queue="celery",state="waiting"} 3`, `queue="",state="active"} 7`, "metrics_partial 0")
	expectText(t, get(t, s, "/metrics", "", "tenant"), "200 ", "no Sidekiq")
}

func TestOnlyAcksAreCountedAsAcked(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0"})
	u := connect(t, s.Addr().String())
	u.fill("s", 9, "v")
	u.check("XGROUP CREATE s g 0", "OK")
	for _, step := range []struct {
		command string
		acked   int
	}{
		{"XREADGROUP GROUP g w COUNT 4 STREAMS s >", 0},
		{"XACK s g 1 1 7", 1},
		{"XACKDEL s g IDS 1 2", 2},
		{"XDELEX s DELREF IDS 1 3", 2},
		{"XGROUP DELCONSUMER s g w", 2},
		{"XGROUP SETID s g 6", 2},
		{"XREADGROUP GROUP g w COUNT 2 NOACK STREAMS s >", 4},
		{"XTRIM s MAXLEN 0", 4},
	} {
		u.do(step.command)
		expectText(t, step.command+get(t, s, "/metrics", "", ""), fmt.Sprintln(`quorill_group_acked_total{db="0",group="g",stream="s"}`, step.acked))
	}
	expectText(t, u.do("Q.INFO s").String(), `"acked", 4`)
}
