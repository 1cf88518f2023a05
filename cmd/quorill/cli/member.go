package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster"
	"quorill/cluster/member"
	"quorill/cluster/watch"
)

const memberPollInterval = 100 * time.Millisecond

func memberCommand() *cobra.Command {
	cmd := parentCommand("member", "Add, remove and list the members")
	list := statusCommand()
	list.Use = "list"
	cmd.AddCommand(memberAddCommand(), memberRemoveCommand(), list)
	return cmd
}

func memberAddCommand() *cobra.Command {
	var a memberAdder
	cmd := a.target.addFlags(&cobra.Command{
		Use: "add NAME=HOST:PORT", Short: "Add a node by its peer address, and wait until it votes",
		Args: cobra.RangeArgs(1, 2),
		Long: "Add a node by its peer address, and wait until it has caught up and votes.\n\n" +
			"Start it first, with an empty --dir, and with itself and the members in --peers.",
		RunE: a.run,
	})
	cmd.Flags().DurationVar(&a.timeout, "timeout", 30*time.Second, "how long to wait for a node that does not answer")
	return cmd
}

// A memberAdder carries out `member add`: it has the cluster admit a node, and then waits until that node votes.
type memberAdder struct {
	target target
	// timeout limits the wait for a node that does not answer. One that is catching up may take any time.
	timeout time.Duration
	// name is the new member's.
	name string
	// lastPrinted is when the user was last told what the command waits for.
	lastPrinted time.Time
}

func (a *memberAdder) run(cmd *cobra.Command, args []string) error {
	// The name and the address may also come as two arguments.
	name, addr, hasAddr := strings.Cut(strings.Join(args, "="), "=")
	if !hasAddr {
		return fmt.Errorf("%q lacks a name or a peer address: write NAME=HOST:PORT, as in --peers", name)
	}
	if err := member.CheckName(name); err != nil {
		return err
	}
	if err := checkAddr("the peer address after "+name+"=", addr); err != nil {
		return err
	}
	a.name = name
	if err := a.admit(cmd, addr); err != nil {
		return err
	}
	status, err := a.awaitVote(cmd)
	if err != nil {
		return fmt.Errorf("%w\n%s is a member, and will vote by itself once it and all voters have caught up: "+
			"see `quorill member list`", err, name)
	}
	return printResult(cmd, a.target.asJSON, status, name+" has caught up, and votes. "+describeFaultTolerance(status))
}

// pause waits before the next attempt, and prints the reason for waiting at most every two seconds.
func (a *memberAdder) pause(cmd *cobra.Command, reason string) error {
	if time.Since(a.lastPrinted) > 2*time.Second {
		a.lastPrinted = time.Now()
		cmd.PrintErrln("Waiting:", reason)
	}
	if !watch.Pause(cmd.Context(), memberPollInterval) {
		return errInterrupted
	}
	return nil
}

// admit adds the node as a member without a vote. It tries again while the node does not answer, as it may be starting.
func (a *memberAdder) admit(cmd *cobra.Command, addr string) error {
	began := time.Now()
	for {
		_, err := a.target.ask(cmd.Context(), adminTimeout, "Q.MEMBER", "ADD", a.name, addr)
		if err == nil || !strings.HasPrefix(err.Error(), cluster.NotAnswering) || time.Since(began) > a.timeout {
			return err
		}
		if err := a.pause(cmd, err.Error()); err != nil {
			return err
		}
	}
}

// awaitVote returns once the node is a voter, and every member has applied that promotion. Until then, a member that
// had missed it could refuse the new voter's election.
func (a *memberAdder) awaitVote(cmd *cobra.Command) (cluster.Status, error) {
	// promotionIndex is a log index at or after the promotion, or zero until the node has been seen to vote.
	var promotionIndex uint64
	lastProgress := time.Now()
	for {
		status, err := a.target.status(cmd.Context(), adminTimeout)
		if err != nil {
			return status, err
		}
		obstacle := "the cluster has no leader"
		temporary := false
		at := slices.IndexFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Name == a.name })
		if at >= 0 && status.Healthy {
			if promotionIndex == 0 && status.Members[at].Voter {
				promotionIndex = status.LastIndex
			}
			obstacle, temporary = obstacleToVote(status, status.Members[at], promotionIndex)
			if obstacle == "" {
				return status, nil
			}
		}
		if temporary {
			lastProgress = time.Now()
		} else if time.Since(lastProgress) > a.timeout {
			return status, errors.New(obstacle)
		}
		if err := a.pause(cmd, obstacle); err != nil {
			return status, err
		}
	}
}

// obstacleToVote says why the newcomer cannot yet be relied on to vote, or returns "". A temporary obstacle will go
// away by itself, so it does not count towards the timeout.
func obstacleToVote(
	status cluster.Status, newcomer cluster.MemberStatus, promotionIndex uint64,
) (obstacle string, temporary bool) {
	for _, m := range status.Members {
		switch {
		case !m.Voter && m.ID != newcomer.ID:
		case m.Error != "" && m.ID == newcomer.ID:
			return fmt.Sprintf("%s is joining, and does not answer yet (%s)", m.Name, m.Error), false
		case m.Error != "":
			return fmt.Sprintf("%s is down (%s): start it, or remove it", m.Name, m.Error), false
		case m.AppliedIndex < promotionIndex:
			obstacle = m.Name + " has yet to learn of the new voter"
		}
	}
	if promotionIndex == 0 {
		obstacle = fmt.Sprintf("%s is catching up, and is %d log entries behind", newcomer.Name, newcomer.Behind)
	}
	return obstacle, true
}

func describeFaultTolerance(status cluster.Status) string {
	voters := 0
	for _, m := range status.Members {
		if m.Voter {
			voters++
		}
	}
	return fmt.Sprintf("Voters: %d, of which %d may fail.", voters, (voters-1)/2)
}

func memberRemoveCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "remove NAME", Short: "Remove a member, which then stops, unless that would lose the quorum",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := t.ask(cmd.Context(), adminTimeout, "Q.MEMBER", "REMOVE", args[0]); err != nil {
				return err
			}
			return printResult(cmd, t.asJSON, map[string]string{"removed": args[0]},
				args[0]+" is no longer a member. To join again it needs an empty directory.")
		},
	})
}
