package server_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/server"
)

// These test the console's API. Its pages are tested in a browser, in cmd/quorill.

func encodeName(name string) string {
	return url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(name)))
}

type consolePage struct {
	Rows []struct {
		Row, Fingerprint, Label string
		Values                  []struct{ Text string }
	}
	Previous, Next string
}

func getPage(t *testing.T, s *server.Server, query string) consolePage {
	t.Helper()
	body, isOK := strings.CutPrefix(get(t, s, "/api/rows?"+query, "", ""), "200 ")
	if !isOK {
		t.Fatal(query, body)
	}
	var reading struct{ Data consolePage }
	must(t, json.Unmarshal([]byte(body), &reading))
	return reading.Data
}

// numbers returns the last value of each row.
func (p consolePage) numbers(t *testing.T) (numbers []int) {
	for _, row := range p.Rows {
		n, err := strconv.Atoi(row.Values[len(row.Values)-1].Text)
		must(t, err)
		numbers = append(numbers, n)
	}
	return numbers
}

func TestTheConsolePagesBothWaysThroughEveryKindOfList(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0"})
	u := connect(t, s.Addr().String())
	const rows = 1010 // which take several pages of storage
	var ascending []int
	for i := range rows {
		n := 1000 + i
		ascending = append(ascending, n)
		u.send(fmt.Sprintf("XADD stream %d f %d", n, n), fmt.Sprintf("Q.ADD stream AT %d f %d", 4e12+n/7, n),
			fmt.Sprint("LPUSH list ", n), fmt.Sprintf("HSET hash f%d %d", n, n), fmt.Sprint("SADD set ", n),
			fmt.Sprintf("ZADD zset %d %d", n/60-20, n))
	}
	for range 6 * rows {
		u.receive()
	}
	u.check("XGROUP CREATE stream g 0", "OK")
	u.do("XREADGROUP GROUP g w STREAMS stream >")
	descending := slices.Clone(ascending)
	slices.Reverse(descending)

	for _, list := range []struct {
		key, more string
		// order is nil if the type has none.
		order []int
	}{
		{"stream", "", descending},
		{"stream", "&list=pending&group=" + encodeName("g"), ascending},
		{"stream", "&list=delayed", ascending},
		{"list", "", descending},
		{"zset", "", ascending},
		{"hash", "", nil},
		{"set", "", nil},
	} {
		query := "key=" + encodeName(list.key) + list.more
		page := getPage(t, s, query)
		forwards := page.numbers(t)
		for page.Next != "" {
			page = getPage(t, s, query+"&from="+page.Next)
			forwards = append(forwards, page.numbers(t)...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(forwards)), ascending) || list.order != nil && !slices.Equal(forwards, list.order) {
			t.Fatalf("%s%s has %v", list.key, list.more, forwards)
		}
		page = getPage(t, s, query+"&to=end")
		for end := rows; ; end -= len(page.Rows) {
			start := max(0, end-len(page.Rows)) // the first page is always full
			if !slices.Equal(page.numbers(t), forwards[start:start+len(page.Rows)]) || (page.Previous == "") != (start == 0) {
				t.Fatalf("%s%s has %v before row %d", list.key, list.more, page, end)
			}
			if start == 0 {
				break
			}
			page = getPage(t, s, query+"&to="+page.Previous)
		}
	}
}

func TestARowKeepsItsPositionAndIsNeverTakenForAnother(t *testing.T) {
	t.Parallel()
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0"})
	u := connect(t, s.Addr().String())
	u.check("RPUSH list 1 2 3", "3")
	query := "key=" + encodeName("list")
	last := getPage(t, s, query+"&at=-1").Rows[0]
	named := fmt.Sprintf("?%s&row=%s&fingerprint=%s", query, last.Row, last.Fingerprint)

	u.send("LPOP list", "LPUSH list 7 8 9")
	u.expect(`"1"`, "5")
	expectText(t, get(t, s, "/api/row"+named, "", ""), `"label":"4"`, `"text":"3"`)
	expectText(t, get(t, s, "/api/value"+named+"&value=0", "", ""), "200 3")
	u.send("RPOP list", "RPUSH list 4")
	u.expect(`"3"`, "5")
	expectText(t, get(t, s, "/api/row"+named, "", ""), "404 This is no longer there")

	for _, bad := range []string{"rows?key=%25", "rows?db=16", "rows?" + query + "&from=x", "row?" + query, "keys?hash=x"} {
		expectText(t, get(t, s, "/api/"+bad, "", ""), "400 This address is not one")
	}
	expectText(t, get(t, s, "/api/rows?"+query+"&at=noon", "", ""), "400 That is not an index.")
}

// act posts an action as the console's page does, but for the headers that are given in pairs.
func act(t *testing.T, s *server.Server, name, form string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprint("http://", s.HTTPAddr(), "/api/actions"), strings.NewReader(form))
	must(t, err)
	request.Close = true
	request.SetBasicAuth(name, name)
	headers = append([]string{"Content-Type", "application/x-www-form-urlencoded", "X-Quorill-Console", "1"}, headers...)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return fetch(t, request)
}

func TestActionsNeedTheUsersRightsAndTheConsolesOwnPage(t *testing.T) {
	t.Parallel()
	const users = `user ops on >ops ~* +@all
user watcher on >watcher ~* +@read +info
user tenant on >tenant ~jobs* +@all`
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0", Credentials: server.Credentials{Users: users}})
	ops := login(t, s.Addr().String(), "ops")
	ops.send("XADD secret 1 f v", "XGROUP CREATE secret g 0", "Q.POLICY secret g MAX-DELIVERIES 1 DEAD-LETTER jobs:dead",
		"XREADGROUP GROUP g w STREAMS secret >", "Q.NACK secret g w 1 FATAL")
	ops.expect(`"1-0"`, "OK", "OK", "[…", "1")
	letter := ops.do("XRANGE jobs:dead - +").Items[0].Items[0].Text
	onLetter := "&key=" + encodeName("jobs:dead") + "&subject=" + letter
	deletion := "action=delete" + onLetter

	expectText(t, act(t, s, "nobody", deletion), "401 ")
	expectText(t, act(t, s, "watcher", deletion), "403 This needs a user who may run XDEL")
	expectText(t, act(t, s, "tenant", "action=pause&key="+encodeName("secret")+"&group="+encodeName("g")), "403 ")
	expectText(t, act(t, s, "ops", deletion, "X-Quorill-Console", ""), "403 ")
	expectText(t, act(t, s, "ops", deletion, "Sec-Fetch-Site", "cross-site"), "403 ")
	expectText(t, act(t, s, "ops", deletion, "Sec-Fetch-Site", "same-site"), "403 ")
	expectText(t, act(t, s, "ops", deletion, "Origin", "http://other.example"), "403 ")
	expectText(t, act(t, s, "ops", "action=flushall"+onLetter), "400 ")
	expectText(t, act(t, s, "ops", "action=delete&key="+encodeName("jobs:dead")), "400 ")
	expectText(t, get(t, s, "/api/actions?"+deletion, "", "ops"), "404 ")
	// A redrive writes to the stream that the letter names, to which this user has no right.
	expectText(t, act(t, s, "tenant", "action=redrive"+onLetter), `no "count":1`)
	ops.check("XLEN jobs:dead", "1")

	expectText(t, get(t, s, "/api/key?"+onLetter, "", "watcher"), `"actions":[]`)
	expectText(t, act(t, s, "ops", "action=pause&key="+encodeName("secret")+"&group="+encodeName("gone")), "409 The command was refused: NOGROUP")
	expectText(t, act(t, s, "ops", "action=redrive"+onLetter), `200 {"count":1,`)
	ops.check("XLEN jobs:dead", "0")
}

func TestTheConsoleShowsOnlyWhatTheUsersCommandsWould(t *testing.T) {
	t.Parallel()
	const users = `user ops on >ops ~* +@all
user counter on >counter ~* +q.info +xpending +llen
user tenant on >tenant ~jobs* +@all`
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{HTTP: "127.0.0.1:0", Credentials: server.Credentials{Users: users}})
	ops := login(t, s.Addr().String(), "ops")
	ops.send("XADD jobs 1 f payload", "XGROUP CREATE jobs g 0", "XREADGROUP GROUP g w STREAMS jobs >", "RPUSH secret payload",
		"SADD rq:queues rq:queue:secret")
	ops.expect(`"1-0"`, "OK", "[…", "1", "1")
	pending := "?key=" + encodeName("jobs") + "&list=pending&group=" + encodeName("g")

	expectText(t, get(t, s, "/api/queues", "", "counter"), `"text":"jobs"`, `"text":"secret"`, "no RQ")
	expectText(t, get(t, s, "/api/rows"+pending, "", "counter"), `"consumer":"w"`, `"forbidden":true`, "no payload")
	expectText(t, get(t, s, "/api/value"+pending+"&row=1-0&value=1", "", "counter"), "403 ", "XRANGE")
	expectText(t, get(t, s, "/api/rows?key="+encodeName("secret"), "", "counter"), "403 ", "LRANGE")
	expectText(t, get(t, s, "/api/keys", "", "counter"), "403 ", "SCAN")
	expectText(t, get(t, s, "/api/nodes", "", "counter"), `"healthy":true`, "no "+s.Addr().String())

	expectText(t, get(t, s, "/api/queues", "", "ops"), "RQ")
	for _, path := range []string{"/api/queues", "/api/keys", "/metrics"} {
		expectText(t, get(t, s, path, "", "tenant"), "jobs", "no secret")
	}
	expectText(t, get(t, s, "/api/key?key="+encodeName("secret"), "", "tenant"), "403 ")
}
