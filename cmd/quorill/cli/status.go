package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"quorill/cluster"
)

func statusCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "status", Short: "Show the members, their roles and how far behind each is", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runStatus(cmd, &t) },
	})
}

func runStatus(cmd *cobra.Command, t *target) error {
	status, err := t.status(cmd.Context(), adminTimeout)
	if err != nil {
		return err
	}
	if t.asJSON || len(status.Members) > 0 {
		if err := printResult(cmd, t.asJSON, status, statusRows(status)...); err != nil {
			return err
		}
	}
	return checkHealthy(status, t.addr)
}

// checkHealthy returns an error with advice if the cluster does not serve, so that scripts can rely on the exit status.
func checkHealthy(status cluster.Status, addr string) error {
	switch {
	case len(status.Members) == 0:
		return fmt.Errorf("%s has not joined a cluster yet; its log says why", addr)
	case status.Stuck != "":
		return errors.New("writes have stopped: " + status.Stuck)
	case status.Healthy:
		return nil
	case slices.ContainsFunc(status.Members, isUnreachable):
		return errors.New("no healthy majority: start the missing nodes, and keep every data directory. " +
			"If they are lost for good, see `quorill recover --help`")
	default:
		return errors.New("no healthy majority, although every node answers: " +
			"mend what the notes above name, or wait for the election")
	}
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
		behind := strconv.FormatUint(m.Behind, 10)
		if !status.Healthy {
			// Only a leader with a majority knows how much has been committed.
			behind = "?"
		}
		if status.Leader == "" {
			notes = append(notes, "no leader")
		}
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
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%d\t%s\t%s",
			m.Name, m.Role, m.ClientAddr, cmp.Or(m.PeerAddr, "-"), m.AppliedIndex, behind, strings.Join(notes, ", ")))
	}
	if status.Healthy {
		rows = append(rows,
			fmt.Sprintf("\nCluster %s has a healthy majority, led by %s in term %d.",
				status.Cluster, status.Leader, status.Term))
	}
	for _, warning := range status.Warnings {
		rows = append(rows, "\nWarning: "+warning)
	}
	return rows
}
