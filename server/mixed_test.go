package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestRangeReadsAmongWritesShareLogEntriesUnlessTheyAreLong(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, _ := c.Roles()
	u := connect(t, c.addrs[follower])
	index := func() int {
		u.do("SET barrier 1")
		n, err := strconv.Atoi(connect(t, c.addrs[c.Leader()]).do("INFO raft").InfoField("raft_commit_index"))
		must(t, err)
		return n
	}
	u.check("HSET h n 0", "1")
	c.Agree()

	const rounds = 100
	before := index()
	u.write(strings.Repeat("HINCRBY h n 1\nHGETALL h\n", rounds))
	for i := 1; i <= rounds; i++ {
		u.expect(fmt.Sprint(i), fmt.Sprintf(`["n", "%d"]`, i))
	}
	if entries := index() - before; entries > rounds/4 {
		t.Fatalf("they took %d log entries", entries)
	}

	// A read that the log hands back is answered whole, and in its place.
	long, longer := strings.Repeat("v", 5000), strings.Repeat("w", 200_000)
	_, err := u.Do("RPUSH", "l", long, longer)
	must(t, err)
	u.send("INCR n", "LRANGE l 0 0", "INCR n", "HGETALL l", "HKEYS h", "LRANGE l 1 1", "LPOP l", "LINDEX l 0", "INCR n")
	u.expect("1", fmt.Sprintf("[%q]", long), "2", "(error) WRONGTYPE…", `["n"]`, fmt.Sprintf("[%q]", longer),
		strconv.Quote(long), strconv.Quote(longer), "3")
	c.Agree()
}
