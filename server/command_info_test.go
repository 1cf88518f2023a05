package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"quorill/internal/client"
	"quorill/server"
)

// comparedFlags are those that say how a command behaves here too. The others concern Redis's own
// workings, such as loading from disk.
var comparedFlags = []string{"write", "readonly", "denyoom", "admin", "blocking", "fast", "no_auth", "movablekeys"}

// deliberateDifferences gives, for each command, the flags and categories that are not compared.
var deliberateDifferences = map[string][]string{
	// A short disk does not refuse these: they drain a queue, or store nothing.
	"lmove": {"denyoom"}, "rpoplpush": {"denyoom"}, "blmove": {"denyoom"}, "brpoplpush": {"denyoom"},
	"subscribe": {"denyoom"}, "psubscribe": {"denyoom"}, "ssubscribe": {"denyoom"},
	// DIGEST reads all of a string, so it stays out of the log. TIME is a read that the leader confirms.
	"digest": {"fast"}, "time": {"readonly"},
	// A Sentinel client asks for ROLE on each new connection, whatever its user's rights.
	"role": {"@admin", "@dangerous"},
}

// describeCommand gives the arity, flags, key positions and ACL categories in a reply to COMMAND INFO.
func describeCommand(info client.Value) string {
	var traits []string
	for _, trait := range slices.Concat(info.Items[2].Items, info.Items[6].Items) {
		isCompared := strings.HasPrefix(trait.Text, "@") || slices.Contains(comparedFlags, trait.Text)
		if isCompared && !slices.Contains(deliberateDifferences[info.Items[0].Text], trait.Text) {
			traits = append(traits, trait.Text)
		}
	}
	slices.Sort(traits)
	return fmt.Sprint("arity ", info.Items[1], ", keys ", info.Items[3:6], ", ", traits)
}

// Clients route commands by these facts, and users' rules depend on the categories.
func TestDifferentialCommandInfo(t *testing.T) {
	redis := connect(t, startRedis(t))
	ours := connect(t, startOne(t, server.Config{}))
	compared := 0
	for _, name := range ours.do("COMMAND LIST").Items {
		want := redis.do("COMMAND INFO " + name.Text).Items[0]
		if want.Absent {
			isOurs := strings.HasPrefix(name.Text, "q.") || strings.HasPrefix(name.Text, "sentinel")
			if !isOurs {
				t.Errorf("Redis has no %s", name.Text)
			}
			continue
		}
		compared++
		got := ours.do("COMMAND INFO " + name.Text).Items[0]
		if describeCommand(got) != describeCommand(want) {
			t.Errorf("%s\nRedis: %s\nours:  %s", name.Text, describeCommand(want), describeCommand(got))
		}
	}
	if compared == 0 {
		t.Fatal("no command was compared")
	}
}
