// Quorill is a replicated message queue that speaks the Redis protocol.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"quorill/fsm"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		exit(err)
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "quorill:", err)
	os.Exit(1)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "quorill",
		Short: "A replicated message queue that speaks the Redis protocol",
		Long: "A replicated message queue that speaks the Redis protocol.\n\n" +
			"Every flag can also be set in the environment: --peer-listen as QUORILL_PEER_LISTEN.",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(memberCommand(), importCommand(), backupCommand(), restoreCommand(), recoverCommand())
	root.AddCommand(devCommand(), serveCommand(), statusCommand(), verifyCommand(), leaderCommand(), benchCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "quorill %s (behaviour version %d, %s %s/%s)\n",
				version(), fsm.BehaviourVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	})
	return root
}

// readEnvironment gives each flag that was not typed its QUORILL_ variable, if set.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "QUORILL_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = cmp.Or(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
		// An unset shell variable must not quietly turn a password off.
		if f.Changed && f.Value.String() == "" {
			err = cmp.Or(err, fmt.Errorf("--%s is empty", f.Name))
		}
	})
	return err
}

// release is set by `make dist`.
var release string

// version is that, or the one that the Go toolchain stamped from the repository.
func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(release, "devel")
}
