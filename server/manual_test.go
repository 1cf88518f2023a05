package server

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"quorill/fsm/command"
)

var rewriteManual = flag.Bool("rewrite-manual", false, "write the command tables in the manual again")

func TestTheManualListsEveryCommand(t *testing.T) {
	const path, mark = "../docs/commands.md", "<!-- What follows comes from the command table, by `make docs`. -->\n"
	var tables strings.Builder
	for _, group := range [][2]string{{"stream", "Streams"}, {"list", "Lists"}, {"sorted-set", "Sorted sets"}, {"hash", "Hashes"},
		{"set", "Sets"}, {"pubsub", "Pub/sub"}, {"transactions", "Transactions"}, {"scripting", "Scripts"},
		{"string", "Strings"}, {"bitmap", "Bits"}, {"generic", "Keys"}, {"connection", "Connections"}, {"server", "Server"}, {"sentinel", "Discovery"}} {
		fmt.Fprintf(&tables, "\n## %s\n\n| Command | What it does |\n|---|---|\n", group[1])
		for _, parent := range newCommandTable().All() {
			for _, s := range append([]*command.Spec{parent}, parent.Subcommands...) {
				if s.Group == group[0] && (s.Subcommands == nil || s.Accepts(1)) && !strings.HasSuffix(s.Name, "|help") {
					fmt.Fprintf(&tables, "| `%s` | %s |\n", strings.ReplaceAll(strings.TrimSpace(s.Title()+" "+s.Syntax), "|", `\|`), s.Summary)
				}
			}
		}
	}
	text, err := os.ReadFile(path)
	prose, written, _ := strings.Cut(string(text), mark)
	if err == nil && *rewriteManual {
		err = os.WriteFile(path, []byte(prose+mark+tables.String()), 0o600)
	} else if written != tables.String() {
		t.Error("docs/commands.md is out of date: run `make docs`")
	}
	if err != nil {
		t.Fatal(err)
	}
}
