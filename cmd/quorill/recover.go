package main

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
	var dir string
	var agreed, asJSON bool
	var skip skipFlag
	cmd := &cobra.Command{
		Use: "recover --dir DIR", Short: "Make a new cluster of one stopped survivor, when the majority is lost for good", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			steps, err := skip.parse()
			if err != nil {
				return err
			}
			var survivor cluster.Survivor
			err = cluster.Recover(dir, steps, func(s cluster.Survivor) error {
				if survivor = s; agreed {
					cmd.PrintErr(risks(s))
					return nil
				}
				cmd.PrintErr(risks(s), "Type yes to go on: ")
				answer := make(chan string, 1)
				go func() { line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n'); answer <- line }()
				select {
				case line := <-answer:
					if strings.TrimSpace(line) == "yes" {
						return nil
					}
				case <-cmd.Context().Done():
				}
				cmd.PrintErrln()
				return errors.New("nothing was changed; to go on without being asked, pass --yes")
			})
			if err != nil {
				return err
			}
			return report(cmd, asJSON, survivor, "Recovered. "+fmt.Sprintf(growthAdvice, dir+" --id "+survivor.Name))
		},
	}
	cmd.Flags().StringVar(&dir, "dir", defaultDir, "the survivor's data `directory`")
	cmd.Flags().BoolVar(&agreed, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	skip.addTo(cmd.Flags())
	return cmd
}

func risks(s cluster.Survivor) string {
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
