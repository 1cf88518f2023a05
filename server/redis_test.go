package server_test

import (
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"quorill/internal/client"
	"quorill/internal/ports"
)

var redisServer = flag.String("redis", "", "the path of Redis 8.8's redis-server")

// startRedis returns the address of a real Redis with Quorill's defaults, or skips the test.
func startRedis(t *testing.T, flags ...string) string {
	return startRedisWith(t, append([]string{"--save", "", "--stream-idmp-maxsize", "10000"}, flags...)...)
}

// startRedisWith is startRedis with Redis's own defaults. The first argument may be a configuration file.
func startRedisWith(t *testing.T, args ...string) string {
	if *redisServer == "" {
		t.Skip("needs Redis 8.8: run `make test-redis`")
	}
	var pool ports.Pool
	port, err := pool.Reserve()
	must(t, err)
	redis := exec.CommandContext(t.Context(), *redisServer, append(args, "--bind", "127.0.0.1", "--port", fmt.Sprint(port), "--dir", t.TempDir())...)
	must(t, redis.Start())
	t.Cleanup(func() { _ = redis.Wait(); pool.Close() })
	var info client.Value
	eventually(t, "Redis answers", func() bool {
		info, err = client.Ask(t.Context(), ports.Addr(port), time.Second, "INFO", "server")
		return err == nil
	})
	if version := info.InfoField("redis_version"); !info.HasCode("NOAUTH") && !strings.HasPrefix(version, "8.8.") {
		t.Fatalf("%s is Redis %s, not 8.8", *redisServer, version)
	}
	return ports.Addr(port)
}

// queued follows a connection's transaction, so that each part of EXEC's reply can be
// blurred as its command's.
type queued [][]string

func (q *queued) blur(args []string, v client.Value, moreFields ...string) client.Value {
	switch name := strings.ToUpper(args[0]); {
	case v.Kind == client.Status && v.Text == "QUEUED":
		*q = append(*q, args)
	case name == "MULTI" && v.Kind == client.Status:
		*q = nil
	case name == "EXEC":
		for i := range min(len(v.Items), len(*q)) {
			v.Items[i] = blur((*q)[i], v.Items[i], moreFields...)
		}
	}
	return blur(args, v, moreFields...)
}

// blur hides what two right servers need not agree on: clocks, memory layout and
// the order of keys. The type of a hidden value still shows.
func blur(args []string, v client.Value, moreFields ...string) client.Value {
	hide := func(v *client.Value) {
		if v.Kind == client.Integer && v.Int >= 0 {
			*v = client.Value{Kind: client.Status, Text: "<n>"}
		}
	}
	var walk func(client.Value)
	walk = func(v client.Value) {
		for i := 0; i+1 < len(v.Items); i += 2 {
			switch name, value := v.Items[i].Text, &v.Items[i+1]; {
			case slices.Contains(moreFields, name), name == "modules":
				*value = client.Value{Kind: client.Status, Text: "<any>"}
			case slices.Contains([]string{"idle", "inactive", "seen-time", "active-time", "radix-tree-keys", "radix-tree-nodes", "id"}, name):
				hide(value)
			case name == "pending":
				for _, delivery := range value.Items {
					hide(&delivery.Items[len(delivery.Items)-2])
				}
			}
		}
		for _, item := range v.Items {
			walk(item)
		}
	}
	switch name := strings.ToUpper(args[0]); {
	case name == "XINFO", name == "HELLO":
		walk(v)
	case name == "XPENDING" && len(args) > 3:
		for _, delivery := range v.Items {
			hide(&delivery.Items[2])
		}
	case name == "XREADGROUP":
		eachClaimed(v, func(entry client.Value) { hide(&entry.Items[2]) })
	case name == "ROLE":
		hide(&v.Items[1])
	case name == "TTL", name == "PTTL", name == "MEMORY", name == "OBJECT" && slices.Contains(args, "IDLETIME"),
		name == "CLIENT" && len(args) == 2:
		hide(&v)
	case name == "PUBSUB" && strings.HasSuffix(strings.ToUpper(args[min(1, len(args)-1)]), "CHANNELS"):
		sortRuns(v.Items, 1)
	}
	return blurOrder(args, v)
}

// eachClaimed visits the entries that come with an idle time.
func eachClaimed(v client.Value, visit func(client.Value)) {
	if len(v.Items) == 4 && v.Items[2].Kind == client.Integer {
		visit(v)
	}
	for _, item := range v.Items {
		eachClaimed(item, visit)
	}
}
