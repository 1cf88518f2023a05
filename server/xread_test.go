package server_test

import "testing"

// As in Redis, only new entries end the wait, whatever the key holds in between.
func TestABlockedReadOutlastsAKeyOfAnotherType(t *testing.T) {
	t.Parallel()
	cluster := startThree(t)
	leader, follower, _ := cluster.Roles()
	for _, node := range []int{leader, follower} {
		reader, other, writer := connect(t, cluster.addrs[node]), connect(t, cluster.addrs[node]), connect(t, cluster.addrs[node])
		writer.check("FLUSHALL", "OK")
		writer.check("XADD s 1 f v", `"1-0"`)
		reader.send("XREAD BLOCK 0 STREAMS s $")
		other.send("XREAD BLOCK 0 STREAMS s t $ $")
		writer.awaitBlocked(2)
		writer.check("DEL s", "1")
		writer.check("RPUSH s a", "1")
		const wrongType = "(error) WRONGTYPE Operation against a key holding the wrong kind of value"
		writer.check("XREAD BLOCK 0 STREAMS s $", wrongType)

		// A read that has entries to give from another stream does mind the list.
		writer.check("XADD t 1 f v", `"1-0"`)
		other.expect(wrongType)
		writer.awaitBlocked(1)

		writer.check("DEL s", "1")
		writer.check("XADD s 2 f v", `"2-0"`)
		reader.expect(`[["s", [["2-0", ["f", "v"]]]]]`)
	}
}
