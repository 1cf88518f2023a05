package server_test

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/server"
)

func TestShardChannelsSpanTheNodesAndHaveNamesOfTheirOwn(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, other := c.Roles()
	publisher := connect(t, c.addrs[follower])
	sharded, plain := connect(t, c.addrs[other]), connect(t, c.addrs[other])
	sharded.check("SSUBSCRIBE c", `["ssubscribe", "c", 1]`)
	plain.send("SUBSCRIBE c", "PSUBSCRIBE *")
	plain.expect(`["subscribe", "c", 1]`, `["psubscribe", "*", 2]`)
	eventually(t, "the subscriptions are counted", func() bool {
		return publisher.do("PUBSUB NUMPAT").Int == 1 && publisher.do("PUBSUB SHARDNUMSUB c").String() == `["c", 1]`
	})
	publisher.send("PUBSUB SHARDCHANNELS", "SPUBLISH c 0", "MULTI", "SPUBLISH c 1", "PUBLISH c plain", "EXEC")
	publisher.expect(`["c"]`, "1", "OK", "QUEUED", "QUEUED", "[1, 2]")
	plain.expect(message("plain"), `["pmessage", "*", "c", "plain"]`)

	const messages = 50
	for i := 2; i < messages; i++ {
		publisher.send(fmt.Sprint("SPUBLISH c ", i))
		if i == messages/2 {
			c.Stop(leader)
		}
	}
	for i := range messages {
		sharded.expect(fmt.Sprintf(`["smessage", "c", "%d"]`, i))
	}
	sharded.check("SUNSUBSCRIBE", `["sunsubscribe", "c", 0]`)
	plain.check("UNSUBSCRIBE", `["unsubscribe", "c", 1]`)
}

func TestShardChannelsKeepToAUsersChannels(t *testing.T) {
	t.Parallel()
	const noChannel = "(error) NOPERM No permissions to access a channel"
	u := login(t, startOne(t, server.Config{Credentials: server.Credentials{Users: users}}), "producer")
	u.send("SPUBLISH secret m", "SSUBSCRIBE news.today secret", "SPUBLISH news.today m", "SSUBSCRIBE news.today")
	u.expect(noChannel, noChannel, "0", `["ssubscribe", "news.today", 1]`)
}

// The fixture has two of three founders, written by release 0.1.0. The third is never heard from, so
// the cluster cannot know that it has been upgraded.
func TestShardChannelsWaitForTheUpgrade(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("../cluster/testdata/release-0.1.0-founding.zip")
	must(t, err)
	defer func() { _ = archive.Close() }()
	c := clustertest.Plan(t, 3)
	for i := range 2 {
		dir, err := fs.Sub(archive, c.Configs[i].Name)
		must(t, err)
		must(t, os.CopyFS(c.Configs[i].Dir, dir))
		c.Start(i)
	}
	u := connect(t, serve(t, c.Nodes[c.Leader()], server.Config{}).Addr().String())
	for _, line := range []string{"SSUBSCRIBE c", "SPUBLISH c m", "PUBSUB SHARDCHANNELS", "PUBSUB SHARDNUMSUB c"} {
		u.check(line, "(error) ERR this command or option needs a newer release on every node…")
	}
	u.check("SUNSUBSCRIBE", `["sunsubscribe", nil, 0]`)
}
