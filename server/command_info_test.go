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

// flagDifferences gives, for each command, the flags that deliberately differ from Redis's.
var flagDifferences = map[string][]string{}

// describeCommand gives the arity, flags, key positions and ACL categories in a reply to COMMAND INFO.
func describeCommand(info client.Value) string {
	name := info.Items[0].Text
	var flags, categories []string
	for _, flag := range info.Items[2].Items {
		if slices.Contains(comparedFlags, flag.Text) && !slices.Contains(flagDifferences[name], flag.Text) {
			flags = append(flags, flag.Text)
		}
	}
	for _, category := range info.Items[6].Items {
		categories = append(categories, category.Text)
	}
	slices.Sort(flags)
	slices.Sort(categories)
	return fmt.Sprint("arity ", info.Items[1], ", flags ", flags, ", keys ", info.Items[3:6], ", ", categories)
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
