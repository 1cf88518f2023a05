package console

import (
	"time"

	"quorill/cluster"
	"quorill/server/acl"
	"quorill/server/web/catalog"
)

// A session says who is looking at which node. Making it needs neither the disk nor another node, so the page also
// asks for it to learn that this node is alive.
type session struct {
	User string `json:"user"`
	// IsAnonymous is set if the browser has given no password.
	IsAnonymous bool   `json:"anonymous"`
	Node        string `json:"node"`
	NowMillis   int64  `json:"now_ms"`
	// Lacks names the commands without which the overview leaves something out.
	Lacks []string `json:"lacks"`
}

func (c *Console) session(r request) (session, error) {
	_, _, hasLoggedIn := r.BasicAuth()
	s := session{
		User: catalog.Printable([]byte(r.user.Name)), IsAnonymous: !hasLoggedIn,
		Node: c.config.NodeName, NowMillis: time.Now().UnixMilli(), Lacks: []string{},
	}
	for _, name := range []string{"Q.INFO", "LLEN", "ZCARD"} {
		if !c.mayRun(r.user, name) {
			s.Lacks = append(s.Lacks, name)
		}
	}
	return s, nil
}

func (c *Console) mayRun(u *acl.User, commandName string) bool {
	return u.MayRun(c.config.Commands.Find([]byte(commandName)))
}

// nodes tells every user whether the cluster serves, and where the other consoles are. The rest needs INFO.
func (c *Console) nodes(r request) (cluster.Status, error) {
	status := c.config.Status(r.Context())
	if c.mayRun(r.user, "info") {
		return status, nil
	}
	brief := cluster.Status{Leader: status.Leader, Healthy: status.Healthy, Stuck: status.Stuck, Members: []cluster.MemberStatus{}}
	for _, m := range status.Members {
		brief.Members = append(brief.Members, cluster.MemberStatus{Name: m.Name, Role: m.Role, Voter: m.Voter, ConsoleURL: m.ConsoleURL})
	}
	return brief, nil
}
