package nemesis

import (
	"strings"
	"syscall"
	"time"

	"quorill/internal/rig"
)

func memberFaults() []Fault {
	return []Fault{
		{Name: "member-cycle", Summary: "a member is removed, and later added with an empty directory", replacesData: true, apply: cycleMember(false)},
		{Name: "member-crash", Summary: "the same, and the leader is killed around each change", replacesData: true, apply: cycleMember(true)},
	}
}

func cycleMember(crashes bool) func(*turn) error {
	return func(t *turn) error {
		n := t.victims()[0]
		t.note("%s", n.Name)
		if err := t.changeMembers(n, crashes, "no member named", "REMOVE", n.Name); err != nil {
			return err
		}
		t.hold()
		t.excused[n] = "has been removed from the cluster"
		if err := t.wipe(n); err != nil {
			return err
		} else if err := n.Start(); err != nil {
			return err
		}
		return t.changeMembers(n, crashes, "OK", "ADD", n.Name, n.PeerAddr)
	}
}

// changeMembers repeats a command until it is answered OK, or with the text that shows
// that an earlier try took effect.
func (t *turn) changeMembers(subject *rig.Node, crashes bool, done string, args ...string) error {
	args = append([]string{"Q.MEMBER"}, args...)
	if leader := t.leader(); crashes && leader != subject {
		t.reach(t.Nodes...)
		t.note("%s killed", leader.Name)
		asked := make(chan struct{})
		go func() {
			defer close(asked)
			_, _ = leader.Ask(t.ctx, 5*time.Second, args...) // whatever came of it, it is repeated
		}()
		rig.Sleep(t.ctx, t.between(0, 30*time.Millisecond))
		rig.Stop(syscall.SIGKILL, leader)
		<-asked
		if err := leader.Start(); err != nil {
			return err
		}
	}
	var last string
	if !rig.Await(t.ctx, Patience, func() bool {
		reply, _ := t.oneOf(t.Others(subject)).Ask(t.ctx, 10*time.Second, args...)
		last = reply.Text
		return last == "OK" || strings.Contains(last, done)
	}) && t.ctx.Err() == nil {
		t.History.Report("no recovery", "%s did not succeed in %s: %s", args, Patience, last)
		return errGaveUp
	}
	return nil
}
