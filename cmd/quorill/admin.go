package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"quorill/cluster"
)

func parentCommand(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
}

func statusCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "status", Short: "Show the members, their roles and how far behind each is", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := askJSON[cluster.Status](cmd.Context(), &t, adminTimeout, "Q.STATUS")
			if err != nil {
				return err
			}
			if t.asJSON || len(status.Members) > 0 {
				err = report(cmd, t.asJSON, status, statusRows(status)...)
			}
			switch {
			case err == nil && len(status.Members) == 0:
				err = fmt.Errorf("%s has not joined a cluster yet; its log says why", t.addr)
			case err == nil && status.Stuck != "":
				err = errors.New("writes have stopped: " + status.Stuck)
			case err == nil && !status.Healthy && !slices.ContainsFunc(status.Members, isUnreachable):
				err = errors.New("no healthy majority, although every node answers: mend what the notes above name, or wait for the election")
			case err == nil && !status.Healthy:
				err = errors.New("no healthy majority: start the missing nodes, and keep every data directory. If they are lost for good, see `quorill recover --help`")
			}
			return err
		},
	})
}

func isUnreachable(m cluster.MemberStatus) bool { return m.Error != "" }

func statusRows(status cluster.Status) []string {
	rows := []string{"NODE\tROLE\tCLIENTS\tPEERS\tAPPLIED\tBEHIND\tNOTE"}
	for _, m := range status.Members {
		if m.Error != "" {
			rows = append(rows, fmt.Sprintf("%s\t%s\t-\t%s\t-\t-\t%s", m.Name, m.Role, m.PeerAddr, m.Error))
			continue
		}
		var notes []string
		if !m.Voter {
			notes = append(notes, "no vote yet")
		}
		if m.Behaviour > status.Behaviour && status.Behaviour > 0 {
			notes = append(notes, "newer than the cluster")
		}
		if m.Problem != "" {
			notes = append(notes, m.Problem)
		}
		if m.DiskShort {
			notes = append(notes, "disk nearly full")
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%d\t%s",
			m.Name, m.Role, m.ClientAddr, cmp.Or(m.PeerAddr, "-"), m.AppliedIndex, m.Behind, strings.Join(notes, ", ")))
	}
	if status.Healthy {
		rows = append(rows, fmt.Sprintf("\nCluster %s has a healthy majority, led by %s in term %d.", status.Cluster, status.Leader, status.Term))
	}
	return rows
}

func verifyCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "verify", Short: "Compare the replicas' digests at one log index", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stop := showProgress(cmd, func() string { return "every member is reading all its data" })
			digests, err := askJSON[[]cluster.Digest](cmd.Context(), &t, -1, "Q.VERIFY")
			if stop(); err != nil {
				return err
			}
			rows := []string{"NODE\tINDEX\tDIGEST"}
			for _, d := range digests {
				if d.Error != "" {
					rows = append(rows, fmt.Sprintf("%s\t-\t%s", d.Name, d.Error))
				} else {
					rows = append(rows, fmt.Sprintf("%s\t%d\t%s", d.Name, d.Index, d.Digest))
				}
			}
			verdict := compareDigests(digests)
			if verdict == nil {
				rows = append(rows, fmt.Sprintf("\nAll replicas agree at log index %d.", digests[0].Index))
			}
			return errors.Join(report(cmd, t.asJSON, digests, rows...), verdict)
		},
	})
}

func compareDigests(digests []cluster.Digest) error {
	var missing []string
	distinct := map[string]bool{}
	for _, d := range digests {
		if d.Error != "" {
			missing = append(missing, d.Name)
		} else {
			distinct[d.Digest] = true
		}
	}
	switch {
	case len(distinct) > 1:
		return errors.New("the replicas DIFFER: keep a copy of every data directory before you replace a node")
	case len(missing) > 0 || len(distinct) == 0:
		return fmt.Errorf("could not verify %s; the others agree", strings.Join(missing, ", "))
	}
	return nil
}

func leaderCommand() *cobra.Command {
	var t target
	cmd := parentCommand("leader", "Act on the leadership")
	cmd.AddCommand(t.addFlags(&cobra.Command{
		Use: "transfer [ID]", Short: "Move the leadership to the named node, or to any other", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := []any{"Q.TRANSFER"}
			if len(args) == 1 {
				request = append(request, args[0])
			}
			leader, err := t.ask(cmd.Context(), adminTimeout, request...)
			if err == nil {
				err = report(cmd, t.asJSON, map[string]string{"leader": leader}, leader+" is the leader.")
			}
			return err
		},
	}))
	return cmd
}
