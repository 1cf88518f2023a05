package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/cluster/clustertest"
	"quorill/fsm"
	"quorill/fsm/resp"
	"quorill/internal/ports"
)

func TestACommandThatCrashesEveryNodeCanBeSkipped(t *testing.T) {
	c := clustertest.Start(t, 3)
	pipeline := fsm.Commands{Protocol: resp.RESP2}
	// No client can send the second, which stands in for a bug.
	for _, line := range []string{"RPUSH q before", "q.say", "RPUSH q after"} {
		var args [][]byte
		for _, word := range strings.Fields(line) {
			args = append(args, []byte(word))
		}
		pipeline.Add(args)
	}
	c.Nodes[c.Leader()].Origin.Post(pipeline)
	// The leader may stop before the others learn that it is committed. The next one does.
	eventually(t, "a majority has stopped", func() bool {
		stopped := 0
		for _, n := range c.Nodes {
			if n.Err() != nil {
				stopped++
			}
		}
		return stopped >= 2
	})
	var peers []string
	crashed := 0
	for i, n := range c.Nodes {
		if n.Err() != nil {
			crashed = i
		}
		_ = n.Close() // it has failed
		c.Nodes[i] = nil
		peers = append(peers, c.Configs[i].Name+"="+c.Configs[i].PeerListen)
	}

	survivor := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(survivor, os.DirFS(c.Configs[crashed].Dir)))
	advice := run(t, false, `loses only ["q.say"]`, "recover", "--dir", survivor, "--yes")
	step := regexp.MustCompile(`--skip-command (\S+),`).FindStringSubmatch(advice)[1]
	run(t, false, "not of the form", "recover", "--dir", survivor, "--yes", "--skip-command", "12")
	run(t, true, "Recovered", "recover", "--dir", survivor, "--yes", "--skip-command", step)

	var addr string
	for _, config := range c.Configs {
		addr = ports.Addr(reservePort(t))
		node := start(t, "serve", "--id", config.Name, "--dir", config.Dir, "--listen", addr, "--peers", strings.Join(peers, ","), "--skip-command", step)
		defer node.await("skipped a command", 1)
	}
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer func() { must(t, client.Close()) }()
	eventually(t, "the cluster serves again", func() bool {
		return fmt.Sprint(client.LRange(t.Context(), "q", 0, -1).Val()) == "[before after]"
	})
	must(t, client.RPush(t.Context(), "q", "later").Err())
	run(t, true, "", "verify", "--addr", addr)
}
