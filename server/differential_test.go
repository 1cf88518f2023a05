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
	redisAddr, ourAddr := startRedis(t), startOne(t, server.Config{})
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		redis, ours := connect(t, redisAddr), connect(t, ourAddr)
		var history []string
		compare := func(pipeline ...[]string) {
			must(t, redis.Send(pipeline...))
			must(t, ours.Send(pipeline...))
			for _, args := range pipeline {
				// Redis's lag is an estimate, so compareLags checks ours another way.
				want, got := blur(args, redis.receive(), "lag").String(), blur(args, ours.receive(), "lag").String()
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
			for range g.IntN(100) {
				pipeline = append(pipeline, g.Next())
			}
			compare(pipeline...)
			compareLags(g.Keys[0], redis, ours)
		}
		for _, key := range g.Keys {
			compare([]string{"SELECT", "0"}, []string{"XINFO", "STREAM", key, "FULL", "COUNT", "0"})
		}
	})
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
