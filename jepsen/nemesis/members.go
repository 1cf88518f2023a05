package nemesis

import (
	"strings"
	"syscall"
	"time"

	"quorill/internal/rig"
)

func memberFaults() []Fault {
	return []Fault{
		{
			Name:         "member-cycle",
			Summary:      "a member is removed, and later added with an empty directory",
			replacesData: true,
			apply:        cycleMember(false),
		},
		{
			Name:         "member-crash",
			Summary:      "the same, and the leader is killed around each change",
			replacesData: true,
			apply:        cycleMember(true),
		},
	}
}

// cycleMember returns a fault that removes a member, wipes it, and adds it again.
func cycleMember(crashes bool) func(*injection) error {
	return func(in *injection) error {
		n := in.chooseStorageMinority()[0]
		in.addDetail("%s", n.Name)
		if err := in.changeMembers(n, crashes, "no member named", "REMOVE", n.Name); err != nil {
			return err
		}
		in.hold()
		in.expectedExits[n] = "has been removed from the cluster"
		if err := in.wipe(n); err != nil {
			return err
		}
		if err := n.Start(); err != nil {
			return err
		}
		return in.changeMembers(n, crashes, "OK", "ADD", n.Name, n.PeerAddr)
	}
}

// changeMembers repeats a Q.MEMBER command until the reply is OK, or has the text done, which shows that an earlier try
// took effect. If crashes is set, it first kills the leader in the middle of a try.
func (in *injection) changeMembers(subject *rig.Node, crashes bool, done string, args ...string) error {
	args = append([]string{"Q.MEMBER"}, args...)
	leader := in.leader()
	if crashes && leader != subject {
		in.affect(in.Nodes...)
		in.addDetail("%s killed", leader.Name)
		asked := make(chan struct{})
		go func() {
			defer close(asked)
			_, _ = leader.Ask(in.ctx, 5*time.Second, args...) // Whatever comes of it, it is repeated below.
		}()
		rig.Sleep(in.ctx, in.between(0, 30*time.Millisecond))
		rig.Stop(syscall.SIGKILL, leader)
		<-asked
		if err := leader.Start(); err != nil {
			return err
		}
	}
	var last string
	succeeded := rig.Await(in.ctx, RecoveryTimeout, func() bool {
		reply, _ := in.oneOf(in.Others(subject)).Ask(in.ctx, 10*time.Second, args...)
		last = reply.Text
		return last == "OK" || strings.Contains(last, done)
	})
	if !succeeded && in.ctx.Err() == nil {
		in.History.Report("no recovery", "%s did not succeed in %s: %s", args, RecoveryTimeout, last)
		return errGaveUp
	}
	return nil
}
