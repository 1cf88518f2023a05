// Quorill is a replicated message queue that speaks the Redis protocol.
//
// This package owns only the process: its signals, its exit status and its version. Package cli has the subcommands.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"quorill/cmd/quorill/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := cli.New(version(), exit).ExecuteContext(ctx); err != nil {
		exit(err)
	}
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "quorill:", err)
	os.Exit(1)
}

// release is what `git describe` says of the source. `make build` and `make dist` set it through the linker.
var release string

// version returns release, or else what the Go toolchain took from the repository. Either is a tag, or has the commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}
