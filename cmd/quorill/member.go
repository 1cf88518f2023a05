package main

import (
	"context"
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

const memberPoll = 100 * time.Millisecond

func memberCommand() *cobra.Command {
	cmd, list := parentCommand("member", "Add, remove and list the members"), statusCommand()
	list.Use = "list"
	cmd.AddCommand(memberAddCommand(), memberRemoveCommand(), list)
	return cmd
}

func memberAddCommand() *cobra.Command {
	var t target
	var patience time.Duration
	cmd := t.addFlags(&cobra.Command{
		Use: "add NAME=HOST:PORT", Short: "Add a node by its peer address, and wait until it votes", Args: cobra.RangeArgs(1, 2),
		Long: "Add a node by its peer address, and wait until it has caught up and votes.\n\n" +
			"Start it first, with an empty --dir, and with itself and the members in --peers.",
		RunE: func(cmd *cobra.Command, args []string) error {
			name, addr, hasAddr := strings.Cut(strings.Join(args, "="), "=")
			if !hasAddr {
				return fmt.Errorf("%q lacks a name or a peer address: write NAME=HOST:PORT, as in --peers", name)
			} else if err := member.CheckName(name); err != nil {
				return err
			} else if err := checkAddr("the peer address after "+name+"=", addr); err != nil {
				return err
			}
			j := joining{target: &t, cmd: cmd, name: name, patience: patience}
			if err := j.admit(cmd.Context(), addr); err != nil {
				return err
			}
			status, err := j.awaitVote(cmd.Context())
			if err != nil {
				return fmt.Errorf("%w\n%s is a member, and will vote by itself once it and all voters have caught up: see `quorill member list`", err, name)
			}
			return report(cmd, t.asJSON, status, name+" has caught up, and votes. "+tolerance(status))
		},
	})
	cmd.Flags().DurationVar(&patience, "timeout", 30*time.Second, "how long to wait for a node that does not answer")
	return cmd
}

// A joining is one node's way into the cluster.
type joining struct {
	*target
	cmd      *cobra.Command
	name     string
	patience time.Duration
	saidAt   time.Time
}

// wait says what for, now and then.
func (j *joining) wait(ctx context.Context, what string) error {
	if time.Since(j.saidAt) > 2*time.Second {
		j.saidAt = time.Now()
		j.cmd.PrintErrln("Waiting:", what)
	}
	if !watch.Pause(ctx, memberPoll) {
		return errors.New("interrupted")
	}
	return nil
}

func (j *joining) admit(ctx context.Context, addr string) error {
	for began := time.Now(); ; {
		_, err := j.ask(ctx, adminTimeout, "Q.MEMBER", "ADD", j.name, addr)
		if err == nil || !strings.HasPrefix(err.Error(), cluster.NotAnswering) || time.Since(began) > j.patience {
			return err
		} else if err := j.wait(ctx, err.Error()); err != nil {
			return err
		}
	}
}

// awaitVote returns once every member has applied the promotion. Until then one that
// missed it could refuse the new voter's election.
func (j *joining) awaitVote(ctx context.Context) (cluster.Status, error) {
	for promotedBy, wellAt := uint64(0), time.Now(); ; {
		status, err := askJSON[cluster.Status](ctx, j.target, adminTimeout, "Q.STATUS")
		if err != nil {
			return status, err
		}
		obstacle, well := "the cluster has no leader", false
		if at := slices.IndexFunc(status.Members, func(m cluster.MemberStatus) bool { return m.Name == j.name }); at >= 0 && status.Healthy {
			if promotedBy == 0 && status.Members[at].Voter {
				promotedBy = status.LastIndex
			}
			if obstacle, well = obstacleToVote(status, status.Members[at], promotedBy); obstacle == "" {
				return status, nil
			}
		}
		if well {
			wellAt = time.Now()
		} else if time.Since(wellAt) > j.patience {
			return status, errors.New(obstacle)
		}
		if err := j.wait(ctx, obstacle); err != nil {
			return status, err
		}
	}
}

func obstacleToVote(status cluster.Status, newcomer cluster.MemberStatus, promotedBy uint64) (obstacle string, passes bool) {
	for _, m := range status.Members {
		switch {
		case !m.Voter && m.ID != newcomer.ID:
		case m.Error != "" && m.ID == newcomer.ID:
			return fmt.Sprintf("%s is joining, and does not answer yet (%s)", m.Name, m.Error), false
		case m.Error != "":
			return fmt.Sprintf("%s is down (%s): start it, or remove it", m.Name, m.Error), false
		case m.AppliedIndex < promotedBy:
			obstacle = m.Name + " has yet to learn of the new voter"
		}
	}
	if promotedBy == 0 {
		obstacle = fmt.Sprintf("%s is catching up, and is %d log entries behind", newcomer.Name, newcomer.Behind)
	}
	return obstacle, true
}

func tolerance(status cluster.Status) string {
	voters := len(slices.DeleteFunc(slices.Clone(status.Members), func(m cluster.MemberStatus) bool { return !m.Voter }))
	return fmt.Sprintf("Voters: %d, of which %d may fail.", voters, (voters-1)/2)
}

func memberRemoveCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "remove NAME", Short: "Remove a member, which then stops, unless that would lose the quorum", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := t.ask(cmd.Context(), adminTimeout, "Q.MEMBER", "REMOVE", args[0]); err != nil {
				return err
			}
			return report(cmd, t.asJSON, map[string]string{"removed": args[0]}, args[0]+" is no longer a member. To join again it needs an empty directory.")
		},
	})
}
