package admin

import (
	"cmp"
	"context"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/vitals"
)

const statusTimeout = time.Second

// Status is the cluster as one node finds it.
type Status struct {
	Cluster string `json:"cluster"`
	// Leader is a name, or empty.
	Leader string `json:"leader"`
	Term   uint64 `json:"term"`
	// LastIndex is that of the last entry in the leader's log.
	LastIndex uint64 `json:"last_index"`
	// Behaviour is the behaviour version in force.
	Behaviour uint64 `json:"behaviour_version"`
	// Healthy is set if a majority of the voters follow one leader, and that is not stuck.
	Healthy bool `json:"healthy"`
	// Stuck says why the leader completes no writes, if it does not.
	Stuck   string         `json:"stuck,omitempty"`
	Members []MemberStatus `json:"members"`
	// Warnings are sentences about settings in which the nodes differ, and should not.
	Warnings []string `json:"warnings"`
}

// MemberStatus is one member's part of a Status.
type MemberStatus struct {
	Name string    `json:"name"`
	ID   member.ID `json:"id"`
	// Role is "leader", "follower", "candidate", "unreachable", or "deposed" for a leader
	// that has yet to learn of a later one.
	Role         string `json:"role"`
	Voter        bool   `json:"voter"`
	PeerAddr     string `json:"peer_addr"`
	ClientAddr   string `json:"client_addr"`
	ConsoleURL   string `json:"console_url,omitempty"`
	AppliedIndex uint64 `json:"applied_index"`
	// Behind counts the committed log entries that it has yet to apply. Without a leader it is
	// only a lower bound, since nodes that do not answer may know of more.
	Behind uint64 `json:"behind"`
	// UpToDate is set if it is known to lack nothing, which takes a healthy cluster. A Behind of zero does not say so.
	UpToDate  bool `json:"up_to_date"`
	DiskShort bool `json:"disk_short"`
	// Behaviour is the newest behaviour version that its build has.
	Behaviour uint64 `json:"behaviour_version"`
	// Problem says that its disk hangs, or why it is much slower than another member.
	Problem string `json:"problem,omitempty"`
	// Error says why it is unreachable, as in "did not answer within 1 s".
	Error string `json:"error,omitempty"`
}

// Status asks every member directly, so it works without a leader.
func (a *Admin) Status(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	members := a.config.Replica.Members().ByName()
	readings, errs := peer.AskAll(members, func(m member.Member) (vitals.Reading, error) {
		if m.ID == a.config.Self {
			return a.config.Monitor.Own(), nil
		}
		return vitals.Probe.Call(ctx, a.config.Network, m, vitals.Request{Vitals: true})
	})

	leader := vitals.NewestLeader(readings)
	status := Status{
		Cluster: a.config.Network.Cluster(), Leader: leader.ID.Name(), LastIndex: leader.LastIndex,
		Behaviour: a.config.Replica.Behaviour(), Members: []MemberStatus{}, Warnings: setupWarnings(readings),
	}
	var commitIndex uint64
	for _, r := range readings {
		// A node that has just started has applied entries, but knows no commit index yet.
		commitIndex = max(commitIndex, r.CommitIndex, r.AppliedIndex)
		status.Term = max(status.Term, r.Term)
	}

	following := 0
	for i, m := range members {
		r := readings[i]
		s := MemberStatus{
			Name: m.ID.Name(), ID: m.ID, Role: r.Role, Voter: m.Voter,
			PeerAddr: a.config.Network.Address(m), ClientAddr: r.ClientAddr, ConsoleURL: r.ConsoleURL,
			AppliedIndex: r.AppliedIndex, Behind: commitIndex - r.AppliedIndex,
			DiskShort: r.DiskShort, Behaviour: r.Behaviour, Problem: r.Vitals.Problem(),
		}
		if r.Role == "leader" && r.Term < leader.Term {
			s.Role = "deposed"
		}
		if errs[i] != nil {
			s.Role = "unreachable"
			s.Behind = 0
			// It may be this node that is cut off, and then a browser can still reach the other.
			s.ConsoleURL = a.config.Monitor.LastProfile(m.ID).ConsoleURL
			s.Error = peer.Explain(errs[i], s.PeerAddr, statusTimeout)
		} else if m.Voter && leader.ID != "" && r.Leader == leader.ID {
			following++
		}
		status.Members = append(status.Members, s)
	}
	// These readings can be from a leader that the monitor does not know: one that it has yet to hear from after a
	// partition, or one that has stepped down while another member kept this call waiting.
	status.Stuck = cmp.Or(a.config.Monitor.Service().Stopped, vitals.StoppedIn(readings))
	status.Healthy = following >= members.Quorum() && status.Stuck == ""
	status.MarkUpToDate()
	return status
}

// MarkUpToDate sets each member's UpToDate, which follows from the other fields.
func (s *Status) MarkUpToDate() {
	for i, m := range s.Members {
		s.Members[i].UpToDate = s.Healthy && m.Error == "" && m.Behind == 0
	}
}
