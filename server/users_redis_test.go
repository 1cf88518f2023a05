package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorill/internal/client"
	"quorill/server"
)

func (u user) doWords(args ...string) client.Value {
	u.t.Helper()
	must(u.t, u.Send(args))
	return u.receive()
}

// keyRules grant each kind of access to the keys with one prefix. Two patterns share the rights to "split:".
const keyRules = "%R~r:* %W~w:* %RW~rw:* %R~split:* %W~spl* &* +@all"

// callsWithOptions are calls of the commands whose keys, or whose use of them, depend on other
// arguments. Each K is a key.
var callsWithOptions = []string{
	"lmpop 2 K K left", "blmpop x 2 K K left", "zmpop 2 K K min", "bzmpop x 2 K K min", "sintercard 2 K K",
	"zunion 2 K K", "zinter 2 K K", "zdiff 2 K K", "zintercard 2 K K",
	"zunionstore K 2 K K", "zinterstore K 2 K K", "zdiffstore K 2 K K", "msetex 2 K K K K",
	"xread count 1 streams K K 0 0", "xreadgroup group K K streams K K > >",
	"eval return 2 K K K", "eval_ro return 2 K K K", "evalsha x 2 K K K", "evalsha_ro x 2 K K K",
	"set K v GET", "set K v nx get", "set K get", "set K v ifeq v", "set K v ifne get", "delex K ifeq v",
	"bitfield K get u8 0", "bitfield K overflow sat GET u8 0 get u8 8", "bitfield K get u8 0 set u8 0 1",
	"bitfield K incrby u8 0 1", "bitfield K get u8", "bitfield K get x 0", "zadd K incr 1 m",
}

// callsOnKeys returns calls of every command of ours that has keys in Redis. Unless it is in
// callsWithOptions, each argument is a K, so that one which is wrongly taken for a key shows too.
func callsOnKeys(t *testing.T, redis, ours user) (calls [][]string) {
	for _, call := range callsWithOptions {
		calls = append(calls, strings.Fields(call))
	}
	for _, name := range ours.do("COMMAND LIST").Items {
		info := redis.do("COMMAND INFO " + name.Text).Items[0]
		if info.Absent || len(info.Items[8].Items) == 0 || strings.Contains(info.Items[8].String(), "not_key") {
			continue
		}
		if strings.Contains(info.Items[2].String(), "movablekeys") {
			if !slices.ContainsFunc(calls, func(call []string) bool { return call[0] == name.Text }) {
				t.Errorf("callsWithOptions lacks %s", name.Text)
			}
			continue
		}
		words := strings.Split(name.Text, "|")
		arity := int(info.Items[1].Int)
		lengths := []int{arity}
		if arity < 0 {
			lengths = []int{-arity, 2 - arity}
		}
		for _, length := range lengths {
			calls = append(calls, slices.Concat(words, slices.Repeat([]string{"K"}, length-len(words))))
		}
	}
	return calls
}

// withEachRight returns a call once for each of its keys and each kind of right to that key. The
// user has all rights to the other keys.
func withEachRight(call []string) (variants [][]string) {
	allowed := strings.Fields(strings.ReplaceAll(strings.Join(call, " "), "K", "rw:k"))
	for at, word := range call {
		if word != "K" {
			continue
		}
		for _, key := range []string{"none:k", "r:k", "w:k", "rw:k", "split:k"} {
			variant := slices.Clone(allowed)
			variant[at] = key
			variants = append(variants, variant)
		}
	}
	return variants
}

func TestDifferentialKeyRights(t *testing.T) {
	redis := connect(t, startRedis(t))
	redis.check("ACL SETUSER u on >u "+keyRules, "OK")
	ours := login(t, startOne(t, server.Config{Credentials: server.Credentials{Users: "user u on >u " + keyRules}}), "u")
	isRefusal := func(v client.Value) bool { return strings.Contains(v.Text, "permissions to access") }
	compared, refused := 0, 0
	for _, call := range callsOnKeys(t, redis, ours) {
		for _, args := range withEachRight(call) {
			verdict := redis.doWords(append([]string{"ACL", "DRYRUN", "u"}, args...)...)
			if verdict.Text != "OK" && !isRefusal(verdict) {
				t.Fatalf("Redis says of %s: %s", args, verdict)
			}
			script := append([]string{"EVAL", "return redis.pcall(unpack(ARGV))", "0"}, args...)
			must(t, ours.Send(args, script, []string{"MULTI"}, args, []string{"DISCARD"}))
			for _, way := range []string{"alone", "in a script", "", "in a transaction", ""} {
				reply := ours.receive()
				isChecked := way != "" && !strings.Contains(reply.Text, "not allowed from script")
				if isChecked && isRefusal(reply) != isRefusal(verdict) {
					t.Errorf("%s, %s: %s, and Redis says %s", args, way, reply, verdict)
				}
			}
			compared++
			if isRefusal(verdict) {
				refused++
			}
		}
	}
	if refused == 0 || refused == compared {
		t.Fatalf("Redis refused %d of %d calls", refused, compared)
	}
	t.Logf("Redis refused %d of %d calls", refused, compared)
}

func TestDifferentialUsersFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	must(t, os.WriteFile(path, nil, 0o600))
	redis := connect(t, startRedis(t, "--aclfile", path))
	definitions := []string{
		"",
		"on nopass skip-sanitize-payload allkeys allchannels allcommands",
		"on >a >b ~* &* +@all -debug -@dangerous +info -config|set",
		"on >a %R~a* %W~a* %W~b %r~c %wr~d ~é &x &y &x +@read +@geo -@array +VADD",
		"off +get +set -get +config|get +config|set -config +client -client|kill +@read -@slow +@read",
		"on >a ~a allkeys &a allchannels +get -@all +debug|sleep +cluster|info",
		"on >a ~a +get reset +ping ~b resetkeys %R~* &c resetchannels",
	}
	for _, name := range redis.do("COMMAND LIST").Items {
		definitions = append(definitions, "+@all -"+name.Text, "+"+name.Text)
	}
	for _, category := range redis.do("ACL CAT").Items {
		definitions = append(definitions, "+@all -@"+category.Text, "+@"+category.Text)
	}
	file := "user default on nopass ~* &* +@all\n"
	for i, rules := range definitions {
		redis.check(fmt.Sprintf("ACL SETUSER u%d %s", i, rules), "OK")
		file += fmt.Sprintf("user u%d %s\n", i, rules)
	}
	redis.check("ACL SAVE", "OK")
	saved, err := os.ReadFile(path)
	must(t, err)

	want := redis.do("ACL LIST").Items
	hashes := regexp.MustCompile(` #[0-9a-f]{64}`)
	for origin, text := range map[string]string{"as typed": file, "as saved": string(saved)} {
		got := connect(t, startOne(t, server.Config{Credentials: server.Credentials{Users: text}})).do("ACL LIST").Items
		if len(got) != len(want) {
			t.Fatalf("%s: %d users, and Redis has %d", origin, len(got), len(want))
		}
		for i := range want {
			if got[i].Text != hashes.ReplaceAllString(want[i].Text, "") {
				t.Errorf("%s\nRedis: %s\nours:  %s", origin, want[i].Text, got[i].Text)
			}
		}
	}
}
