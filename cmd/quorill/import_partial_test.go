package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/redcon"

	"quorill/internal/ports"
)

// documentedUser has the rights that docs/moving.md asks for, and no more.
const documentedUser = "ACL SETUSER reader on >sesame ~* +@read +info +time +select"

// A rewrite returns the reply that a proxy sends in place of Redis's. The reply may be an error.
type rewrite func(command []string, reply any) any

// startProxy returns the URL of a proxy that asks the source as the user "reader".
func startProxy(t *testing.T, source store, rewrites ...rewrite) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	accept := func(conn redcon.Conn) bool {
		// One connection to Redis for each client, so that SELECT lasts.
		conn.SetContext(redis.NewClient(&redis.Options{
			Addr: source.Options().Addr, Username: "reader", Password: "sesame", Protocol: 2, PoolSize: 1, MaxRetries: -1,
		}))
		return true
	}
	closed := func(conn redcon.Conn, _ error) { _ = conn.Context().(*redis.Client).Close() }
	handle := func(conn redcon.Conn, request redcon.Command) {
		var command []string
		var args []any
		for _, arg := range request.Args {
			command = append(command, string(arg))
			args = append(args, string(arg))
		}
		reply, err := conn.Context().(*redis.Client).Do(context.Background(), args...).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			reply = err
		}
		for _, change := range rewrites {
			reply = change(command, reply)
		}
		writeReply(conn, reply)
	}
	go func() { _ = redcon.Serve(listener, handle, accept, closed) }()
	return "redis://" + listener.Addr().String()
}

func writeReply(conn redcon.Conn, reply any) {
	switch reply := reply.(type) {
	case error:
		conn.WriteError(reply.Error())
	case int64:
		conn.WriteInt64(reply)
	case []any:
		conn.WriteArray(len(reply))
		for _, item := range reply {
			writeReply(conn, item)
		}
	default:
		conn.WriteAny(reply)
	}
}

// on changes the replies to one command.
func on(name string, change func(reply any) any) rewrite {
	return func(command []string, reply any) any {
		if strings.EqualFold(command[0], name) {
			return change(reply)
		}
		return reply
	}
}

func answer(name string, reply any) rewrite {
	return on(name, func(any) any { return reply })
}

func editInfo(pattern, replacement string) rewrite {
	return on("INFO", func(reply any) any {
		return regexp.MustCompile(pattern).ReplaceAllString(reply.(string), replacement)
	})
}

func editScan(change func(keys []any) []any) rewrite {
	return on("SCAN", func(reply any) any {
		page := reply.([]any)
		return []any{page[0], change(page[1].([]any))}
	})
}

func hideFromScan(hidden string) rewrite {
	return editScan(func(keys []any) []any {
		return slices.DeleteFunc(keys, func(key any) bool { return key == hidden })
	})
}

// addToScan leaves empty databases empty.
func addToScan(added string) rewrite {
	return editScan(func(keys []any) []any {
		if len(keys) == 0 {
			return keys
		}
		return append(keys, added)
	})
}

func capDBSize(limit int64) rewrite {
	return on("DBSIZE", func(reply any) any { return min(limit, reply.(int64)) })
}

func repeatInScan() rewrite {
	return editScan(func(keys []any) []any { return slices.Repeat(keys, 2) })
}

func cutToTwoItems(name string) rewrite {
	return on(name, func(reply any) any {
		items := reply.([]any)
		return items[:min(2, len(items))]
	})
}

// onceAt runs do before the first reply to a command is passed on.
func onceAt(name string, do func()) rewrite {
	once := sync.OnceFunc(do)
	return on(name, func(reply any) any {
		once()
		return reply
	})
}

// startAlone starts an empty cluster of one node, which has no peers to wait for.
func startAlone(t *testing.T) store {
	addr := ports.Addr(reservePort(t))
	start(t, "serve", "--listen", addr)
	return connect(t, redis.Options{Addr: addr})
}

func importArgs(from string, to store) []string {
	return []string{"import", "--from", from, "--addr", to.Options().Addr}
}

func TestImportFailsOnASourceThatShowsOnlyPartOfItsData(t *testing.T) {
	t.Parallel()
	const miscounted = "but its SCAN accounts for"
	cases := map[string]struct {
		setup    []string
		rewrites []rewrite
		want     string
	}{
		"cluster_enabled in INFO": {
			rewrites: []rewrite{editInfo("cluster_enabled:0", "cluster_enabled:1")},
			want:     "part of a Redis Cluster",
		},
		"INFO without a keyspace": {
			setup:    []string{"SELECT 3", "SET other v"},
			rewrites: []rewrite{editInfo(`(?s)# Keyspace.*`, "")},
			want:     "no Keyspace section",
		},
		"a database missing from INFO": {
			setup:    []string{"SELECT 3", "SET other v"},
			rewrites: []rewrite{editInfo(`db3:.*\n`, "")},
			want:     "has keys in database 3",
		},
		"a database above 15 missing from INFO": {
			setup:    []string{"SELECT 70", "SET other v"},
			rewrites: []rewrite{editInfo(`db70:.*\n`, "")},
			want:     "has keys in database 70",
		},
		"SELECT refused": {
			setup:    []string{"ACL SETUSER reader -select", "SELECT 3", "SET other v"},
			rewrites: []rewrite{editInfo(`db3:.*\n`, "")},
			want:     "allow its user SELECT",
		},
		"a key missing from SCAN": {
			rewrites: []rewrite{hideFromScan("a")},
			want:     miscounted,
		},
		"a key with an expiry missing from SCAN": {
			setup:    []string{"EXPIRE a 9000"},
			rewrites: []rewrite{hideFromScan("a")},
			want:     miscounted,
		},
		"duplicates that make up for a missing key": {
			rewrites: []rewrite{hideFromScan("a"), repeatInScan()},
			want:     miscounted,
		},
		"an expired key that makes up for a missing key": {
			rewrites: []rewrite{hideFromScan("a"), addToScan("expired")},
			want:     miscounted,
		},
		"only INFO counts the missing key": {
			rewrites: []rewrite{hideFromScan("a"), capDBSize(3)},
			want:     miscounted,
		},
		"only DBSIZE counts the missing key": {
			rewrites: []rewrite{hideFromScan("a"), editInfo("keys=4", "keys=3")},
			want:     miscounted,
		},
		"counts of less than SCAN gives": {
			rewrites: []rewrite{hideFromScan("a"), capDBSize(1), editInfo("keys=4", "keys=1")},
			want:     miscounted,
		},
		"DBSIZE refused": {
			rewrites: []rewrite{hideFromScan("a"), answer("DBSIZE", errors.New("ERR unknown command"))},
			want:     "asked DBSIZE",
		},
		"an ACL that hides a key from SCAN and the counts": {
			setup:    []string{"ACL SETUSER reader resetkeys ~b ~list ~stream"},
			rewrites: []rewrite{hideFromScan("a"), capDBSize(3), editInfo("keys=4", "keys=3")},
			want:     "~* +@read",
		},
		"keys that are listed but cannot be read": {
			rewrites: []rewrite{answer("TYPE", "none")},
			want:     "was listed by the source, and then was not there",
		},
		"a replica that gives no offset": {
			rewrites: []rewrite{editInfo("role:master", "role:slave")},
			want:     "import from the master",
		},
		"a list cut short":   {rewrites: []rewrite{cutToTwoItems("LRANGE")}, want: "its number of"},
		"a stream cut short": {rewrites: []rewrite{cutToTwoItems("XRANGE")}, want: "its number of"},
		"pending entries cut short": {
			rewrites: []rewrite{cutToTwoItems("XPENDING")},
			want:     "its number of",
		},
	}
	cluster := startAlone(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			source := startRedis(t, "--databases", "100")
			cluster.do("FLUSHALL")
			source.do(documentedUser, "MSET a 1 b 2", "RPUSH list x y z", "XADD stream 1 f v", "XADD stream 2 f v", "XADD stream 3 f v",
				"XGROUP CREATE stream g 0", "XREADGROUP GROUP g c STREAMS stream >")
			source.do(append(c.setup, "PING")...)
			run(t, false, c.want, importArgs(startProxy(t, source, c.rewrites...), cluster)...)
		})
	}
}

func TestImportRefusesAShardWhateverItsInfoSays(t *testing.T) {
	t.Parallel()
	shard := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(reservePort(t)), "--cluster-require-full-coverage", "no")
	shard.do(documentedUser, "CLUSTER ADDSLOTSRANGE 0 8191")
	disguised := startProxy(t, shard, editInfo("redis_mode:cluster", "redis_mode:standalone"), editInfo("cluster_enabled:1", "cluster_enabled:0"))
	cluster := startAlone(t)
	for _, from := range []string{startProxy(t, shard), disguised, disguised + "/0"} {
		run(t, false, "part of a Redis Cluster", importArgs(from, cluster)...)
	}
}

func TestImportFailsWhenKeysAppearWhereItDoesNotScan(t *testing.T) {
	t.Parallel()
	for db, want := range map[int]string{0: "but its SCAN accounts for", 20: "appeared in the source"} {
		source := startRedis(t, "--databases", "32")
		source.do(documentedUser, "SET a 1")
		writer := connect(t, redis.Options{Addr: source.Options().Addr, Password: "sesame", DB: db})
		write := onceAt("GET", func() { writer.Set(t.Context(), "late", "v", 0) })
		args := importArgs(startProxy(t, source, hideFromScan("late"), write), startAlone(t))
		run(t, false, want, args...)
	}
}

func TestImportCountsEachKeyOfAnHonestSourceOnce(t *testing.T) {
	t.Parallel()
	source := startRedis(t, "--databases", "4", "--enable-debug-command", "yes")
	source.do(documentedUser)
	cluster := startAlone(t)
	args := importArgs(startProxy(t, source, repeatInScan()), cluster)
	run(t, true, "Keys copied: 0, with 0 entries and elements. Already there: 0. Skipped: 0.\nBoth sides agree", args...)

	// Redis counts an expired key until it removes it.
	source.do("DEBUG SET-ACTIVE-EXPIRE 0", "SET expired v PX 1", "SET a 1", "SET lease v EX 9000", "VADD vectors VALUES 2 1 2 element", "SELECT 3", "RPUSH l x", "SELECT 0")
	run(t, true, "Keys copied: 3, with 1 entries and elements. Already there: 0. Skipped: 1.\nBoth sides agree", args...)
	cluster.check("DBSIZE", "2")
}

func TestImportAllowsForExpiredKeysThatAReplicaStillCounts(t *testing.T) {
	t.Parallel()
	master := startRedis(t, "--enable-debug-command", "yes", "--repl-ping-replica-period", "1", "--repl-diskless-sync", "no")
	replica := startRedis(t, "--masterauth", "sesame")
	replica.do(documentedUser, "REPLICAOF "+strings.Replace(master.Options().Addr, ":", " ", 1))
	eventually(t, "the link is up", func() bool { return strings.Contains(replica.do("INFO replication"), "master_link_status:up") })
	master.do("DEBUG SET-ACTIVE-EXPIRE 0", "SET a 1", "SET before v PX 1", "SET during v PX 1")
	eventually(t, "the replica counts two expired keys", func() bool {
		return replica.do("DBSIZE") == "3" && replica.do("KEYS *") == "[a]"
	})

	// "during" stands for a key that expires just after SCAN gave it, and that the master never removes.
	// The master removes "before" only once the import has counted it.
	var probes atomic.Int64
	removeBefore := on("MEMORY", func(reply any) any {
		if probes.Add(1) == 2 {
			master.Get(t.Context(), "before")
		}
		return reply
	})
	cluster := startAlone(t)
	args := importArgs(startProxy(t, replica, addToScan("during"), removeBefore), cluster)
	run(t, true, "Both sides agree", args...)
	cluster.check("KEYS *", `\[a\]`)
	replica.check("DBSIZE", "2")
}
