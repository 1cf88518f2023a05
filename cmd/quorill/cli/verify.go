package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"quorill/cluster"
)

func verifyCommand() *cobra.Command {
	var t target
	return t.addFlags(&cobra.Command{
		Use: "verify", Short: "Compare the replicas' digests at one log index", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runVerify(cmd, &t) },
	})
}

func runVerify(cmd *cobra.Command, t *target) error {
	stopProgress := showProgress(cmd, func() string { return "every member is reading all its data" })
	digests, err := askJSON[[]cluster.Digest](cmd.Context(), t, noTimeout, "Q.VERIFY")
	stopProgress()
	if err != nil {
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
	mismatch := compareDigests(digests)
	if mismatch == nil {
		rows = append(rows, fmt.Sprintf("\nAll replicas agree at log index %d.", digests[0].Index))
	}
	err = printResult(cmd, t.asJSON, digests, rows...)
	return errors.Join(err, mismatch)
}

// compareDigests returns nil only if every member gave a digest, and all are the same.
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
