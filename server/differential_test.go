package server_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm/fsmtest"
	"quorill/server"
)

var seeds = fsmtest.SeedFlags(30)

const commandsPerSeed = 4000

func TestDifferential(t *testing.T) {
	// How far Redis looks for ACKED entries to trim depends on its nodes, unless there is one.
	redisAddr := startRedis(t, "--stream-node-max-entries", "0", "--stream-node-max-bytes", "0")
	ourAddr := startOne(t, server.Config{})
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		redis, ours := connect(t, redisAddr), connect(t, ourAddr)
		var history []string
		var redisSide, ourSide queued
		compare := func(pipeline ...[]string) {
			must(t, redis.Send(pipeline...))
			must(t, ours.Send(pipeline...))
			for _, args := range pipeline {
				// Redis's lag is an estimate, so compareLags checks ours another way.
				want, got := redisSide.blur(args, redis.receive(), "lag").String(), ourSide.blur(args, ours.receive(), "lag").String()
				if history = append(history, fmt.Sprintf("%.40q -> %.160s", args, want)); got != want {
					same := 0
					for same < min(len(got), len(want)) && got[same] == want[same] {
						same++
					}
					from := max(0, same-200)
					t.Fatalf("%s\nfrom byte %d\nRedis: %.400s\nours:  %.400s", strings.Join(history[max(0, len(history)-30):], "\n"), from, want[from:], got[from:])
				}
			}
		}
		compare([]string{"FLUSHALL"})
		for len(history) < commandsPerSeed {
			pipeline := [][]string{{"HELLO", fmt.Sprint(2 + g.IntN(2))}, {"SELECT", fmt.Sprint(g.IntN(10) / 9 * 15)}}
			for n := g.IntN(100); len(pipeline) < n || !g.Between(); {
				pipeline = append(pipeline, nextCommands(g)...)
			}
			compare(pipeline...)
			compareLags(g.Keys[0], redis, ours)
		}
		for _, key := range g.Keys {
			compare([]string{"SELECT", "0"}, []string{"XINFO", "STREAM", key, "FULL", "COUNT", "0"})
		}
		for _, key := range g.Lists {
			compare([]string{"LRANGE", key, "0", "-1"})
		}
		for _, key := range g.Hashes {
			compare([]string{"HGETALL", key})
		}
		for _, key := range g.Sets {
			compare([]string{"SMEMBERS", key})
		}
	})
}

// nextCommands returns one command, or a transaction. One that watches has a command
// before it, which may or may not count as a change.
func nextCommands(g *fsmtest.Generator) (commands [][]string) {
	if !g.Between() || g.IntN(8) > 0 {
		return [][]string{g.Next()}
	}
	if g.IntN(3) > 0 {
		commands = append(commands, []string{"WATCH", g.Name(), g.Name(), g.Name(), "future"}[:2+g.IntN(4)])
		for commands = append(commands, g.Next()); !g.Between(); {
			commands = append(commands, g.Next())
		}
	}
	commands = append(append(commands, []string{"MULTI"}), g.Transaction()...)
	if local := [][]string{{"PING"}, {"UNWATCH"}, {"SELECT", "15"}, {"SELECT", "0"}, {"PUBLISH", "c", "m"}, {"WATCH", "k"}}; g.IntN(4) == 0 {
		commands = append(append(commands, local[g.IntN(len(local))]), []string{"DBSIZE"})
	}
	return append(commands, []string{[]string{"EXEC", "DISCARD"}[g.IntN(10)/9]})
}

// compareLags checks each lag against the entries that Redis has yet to deliver.
func compareLags(key string, redis, ours user) {
	for _, group := range ours.do("XINFO GROUPS " + key).Items {
		unread := redis.do(fmt.Sprintf("XRANGE %s (%s +", key, group.Field("last-delivered-id").Text))
		if group.Field("lag").String() != fmt.Sprint(len(unread.Items)) {
			ours.t.Fatalf("Redis has %d entries left for %s", len(unread.Items), group)
		}
	}
}
