// Package cli is the command line of quorill. It owns the subcommands, their flags and what they print, and has no
// logic of the queue itself.
//
// The subcommands are of three kinds:
//
//   - serve runs a node, by joining a cluster.Node to a server.Server. serve.go turns its flags into their
//     configurations, and node.go starts and stops them. dev runs three such nodes as child processes.
//   - restore and recover work on the data directory of a node that is not running.
//   - All others are ordinary clients of a running node, which they reach through a target.
//
// The package never ends the process, and prints only through the cobra.Command that it is given.
package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"quorill/fsm"
)

// The defaults that several subcommands share.
const (
	defaultAddr = "127.0.0.1:6379"
	defaultDir  = "quorill-data"
)

// New returns the root command. The function fatal must end the process. It is called for a storage error from which
// a subcommand cannot return.
func New(version string, fatal func(error)) *cobra.Command {
	root := &cobra.Command{
		Use:   "quorill",
		Short: "A replicated message queue that speaks the Redis protocol",
		Long: "A replicated message queue that speaks the Redis protocol.\n\n" +
			"Every flag can also be set in the environment: --peer-listen as QUORILL_PEER_LISTEN.",
		Version:           describeBuild(version),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetVersionTemplate("quorill {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		serveCommand(version), devCommand(),
		statusCommand(), verifyCommand(), leaderCommand(), memberCommand(),
		backupCommand(), restoreCommand(fatal), recoverCommand(), importCommand(),
		benchCommand(), versionCommand(),
	)
	return root
}

// parentCommand returns a command that only groups others, and prints its help when it is run alone.
func parentCommand(name, short string) *cobra.Command {
	return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cmd.Help()
		}}
}

func describeBuild(version string) string {
	return fmt.Sprintf("%s (behaviour version %d, %s %s/%s)",
		version, fsm.BehaviourVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "quorill", cmd.Root().Version)
			return err
		},
	}
}
