package server_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"quorill/cluster"
	"quorill/server"
)

const askMaster = "SENTINEL GET-MASTER-ADDR-BY-NAME quorill"

// advertised gives each node an address that shows its name.
func advertised(config *cluster.Config) { config.ClientAddr = config.Name + ".example:6379" }

func advertisedMasterOf(u user) int { return int(u.do(askMaster).Items[0].Text[1] - '1') }

func TestClientsAreMovedOnlyWhenTheirNodeGoes(t *testing.T) {
	t.Parallel()
	c := startThree(t, advertised)
	master := advertisedMasterOf(connect(t, c.addrs[0]))
	next, last := (master+1)%3, (master+2)%3
	u, listener, application := connect(t, c.addrs[last]), connect(t, c.addrs[last]), connect(t, c.addrs[last])
	listener.do("SUBSCRIBE +switch-master")
	application.do("PSUBSCRIBE *")
	u.check("PUBLISH +switch-master forged", "(error) ERR the channel '+switch-master' is kept for Sentinel events…")

	name := fmt.Sprint("n", next+1)
	eventually(t, name+" leads", func() bool { return u.do("Q.TRANSFER "+name).Text == name })
	for _, addr := range c.addrs {
		connect(t, addr).check(askMaster, fmt.Sprintf(`["n%d.example", "6379"]`, master+1))
	}
	c.Nodes[master].Retire(t.Context())
	listener.expect(fmt.Sprintf(`["message", "+switch-master", "quorill n%d.example 6379 %s.example 6379"]`, master+1, name))
	u.check(askMaster, fmt.Sprintf(`["%s.example", "6379"]`, name))

	// The old one comes back, and the new one falls silent.
	c.Stop(master)
	c.Start(master)
	eventually(t, "all are up", func() bool { return strings.HasPrefix(u.do("SENTINEL CKQUORUM quorill").Text, "OK 3") })
	c.Isolate(next)
	listener.expect(fmt.Sprintf(`["message", "+switch-master", "quorill %s.example 6379 n…`, name))
	u.check("PUBLISH c m", "1")
	application.expect(`["pmessage", "*", "c", "m"]`)
}

func TestSentinelDescribesTheMembers(t *testing.T) {
	t.Parallel()
	c := startThree(t, advertised)
	u := connect(t, serve(t, c.Nodes[0], server.Config{MasterName: "jobs"}).Addr().String())
	master := u.do("SENTINEL MASTER jobs")
	u.check("SENTINEL MASTERS", "["+master.String()+"]")
	if got := fmt.Sprint(master.Field("name"), master.Field("flags"), master.Field("num-other-sentinels")); got != `"jobs" "master" "2"` {
		t.Errorf("got %s", master)
	}
	addr := net.JoinHostPort(master.Field("ip").Text, master.Field("port").Text)
	if got := u.do("INFO sentinel").InfoField("master0"); got != "name=jobs,status=ok,address="+addr+",slaves=0,sentinels=3" {
		t.Errorf("INFO has %q", got)
	}
	others := u.do("SENTINEL SENTINELS jobs").Items
	if len(others) != 2 || others[0].Field("ip").Text == "n1.example" || others[0].Field("flags").Text != "sentinel" {
		t.Errorf("got %s", others)
	}
	u.send("SENTINEL REPLICAS jobs", askMaster, "SENTINEL MASTER quorill", "ROLE")
	u.expect("[]", "nil-array", "(error) ERR No such master with that name", `["master", …`)
}
