package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"quorill/cluster"
)

func recoverCommand() *cobra.Command {
	var o recoverOptions
	cmd := &cobra.Command{
		Use:   "recover --dir DIR",
		Short: "Make a new cluster of one stopped survivor, when the majority is lost for good",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringVar(&o.dir, "dir", defaultDir, "the survivor's data `directory`")
	cmd.Flags().BoolVar(&o.agreed, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&o.asJSON, "json", false, "print JSON")
	o.skip.addTo(cmd.Flags())
	return cmd
}

type recoverOptions struct {
	dir    string
	agreed bool
	asJSON bool
	skip   skipFlag
}

func (o *recoverOptions) run(cmd *cobra.Command) error {
	steps, err := o.skip.parse()
	if err != nil {
		return err
	}
	var survivor cluster.Survivor
	err = cluster.Recover(o.dir, steps, func(s cluster.Survivor) error {
		survivor = s
		cmd.PrintErr(describeRisks(s))
		if o.agreed {
			return nil
		}
		return askToGoOn(cmd)
	})
	if err != nil {
		return err
	}
	return printResult(cmd, o.asJSON, survivor, "Recovered. "+fmt.Sprintf(growthAdvice, o.dir+" --id "+survivor.Name))
}

// askToGoOn returns nil only if the user types yes.
func askToGoOn(cmd *cobra.Command) error {
	cmd.PrintErr("Type yes to go on: ")
	// A read cannot be interrupted, so it runs apart from the wait for Ctrl-C.
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- line
	}()
	select {
	case line := <-answer:
		if strings.TrimSpace(line) == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	cmd.PrintErrln()
	return errors.New("nothing was changed; to go on without being asked, pass --yes")
}

func describeRisks(s cluster.Survivor) string {
	var names []string
	for _, m := range s.Members {
		names = append(names, m.ID.Name())
	}
	return fmt.Sprintf(`%s is one of %s in cluster %s. Its log ends in term %d at entry %d, and its last write is from %s.

Recovery makes it the only voter of a new cluster:
  - Acknowledged writes that only other nodes had are LOST. If several survive, recover the one with the highest term, and then entry.
  - Up to %d log entries that may never have been acknowledged take effect.
  - The other nodes can never rejoin with their data. If a majority of them can run again, start those instead:
    left running, they would be a second cluster.

`, s.Name, strings.Join(names, ", "), s.Cluster, s.LastTerm, s.LastIndex, s.LastWrite.Format(time.RFC3339), s.Doubtful)
}
