package cli

import "github.com/spf13/cobra"

func leaderCommand() *cobra.Command {
	var t target
	cmd := parentCommand("leader", "Act on the leadership")
	cmd.AddCommand(t.addFlags(&cobra.Command{
		Use: "transfer [ID]", Short: "Move the leadership to the named node, or to any other",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := []any{"Q.TRANSFER"}
			if len(args) == 1 {
				request = append(request, args[0])
			}
			leader, err := t.ask(cmd.Context(), adminTimeout, request...)
			if err != nil {
				return err
			}
			return printResult(cmd, t.asJSON, map[string]string{"leader": leader}, leader+" is the leader.")
		},
	}))
	return cmd
}
