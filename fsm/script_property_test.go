package fsm_test

import (
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/fsmtest"
)

// scriptable returns the generator's next command that a script may run.
func scriptable(g *fsmtest.Generator) []string {
	for {
		args := g.Next()
		name := strings.ToUpper(args[0])
		if len(args) < 1000 && !strings.HasPrefix(name, "EVAL") && name != "SCRIPT" {
			return args
		}
	}
}

func TestACommandDoesTheSameInAScript(t *testing.T) {
	t.Parallel()
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		direct, scripted := newReplica(t), newReplica(t)
		for range 300 {
			args := scriptable(g)
			direct.runAlone(execArgs(1, nil, args))
			scripted.runAlone(evalRequest(1, "redis.setresp(2 + #ARGV % 2) return redis.pcall(unpack(ARGV))", args...))
		}
		scripted.write("SCRIPT FLUSH")
		expect(t, scripted.digest(), direct.digest())
	})
}

// The script is held at its last command, since a waiter has been offered that list.
func TestASavepointUndoesAnyCommandOfAScript(t *testing.T) {
	t.Parallel()
	const text = "redis.pcall(unpack(ARGV)) redis.call('SELECT', 9) redis.call('LPOP', 'offered')"
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		plain, disturbed := newReplica(t), newReplica(t)
		waiter, push := request(1, "BLPOP offered 0"), request(2, "RPUSH offered job")
		waiter.DB, push.DB = 9, 9
		for _, r := range []*replica{plain, disturbed} {
			r.applyOnly(r.batch(waiter, push))
		}
		for range 30 {
			var requests, mixed []fsm.Request
			for range 10 {
				args := scriptable(g)
				if strings.EqualFold(args[0], "FLUSHALL") {
					continue
				}
				r := execArgs(3, nil, args)
				requests = append(requests, r)
				mixed = append(mixed, evalRequest(4, text, args...), r)
			}
			want := describe(t, plain.applyOnly(plain.batch(requests...)))
			got := describe(t, disturbed.applyOnly(disturbed.batch(mixed...)))
			for i := range want {
				expect(t, got[2*i], "4 held []")
				expect(t, got[2*i+1], want[i])
			}
			expect(t, disturbed.digest(), plain.digest())
		}
	})
}
