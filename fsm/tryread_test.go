package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/fsm/fsmtest"
	"quorill/fsm/resp"
	"quorill/internal/client"
)

// One replica runs each command by itself, with the range reads outside the log. The other gets pipelines.
func TestATriedReadAnswersAsAnOrdinaryOneDoes(t *testing.T) {
	t.Parallel()
	table := command.NewTable(fsm.Specs())
	seeds.Run(t, func(t *testing.T, g *fsmtest.Generator) {
		plain, trying, discarding := newReplica(t), newReplica(t), newReplica(t)
		discarding.discardsReplies = true
		for range 100 {
			pipeline := fsm.Commands{Protocol: resp.RESP2}
			var want []client.Value
			for range 1 + g.IntN(60) {
				words := g.Next()
				args := make([][]byte, len(words))
				for i, word := range words {
					args[i] = []byte(word)
				}
				spec, err := table.Resolve(args)
				switch {
				case err == nil && fsm.CanTryRead(spec):
					pipeline.Add(fsm.TryRead(args))
					want = append(want, plain.read(words...))
				case err == nil && spec.Is(command.Write):
					pipeline.Add(args)
					want = append(want, plain.submit(commands(words))...)
				}
			}
			got := trying.submit(pipeline)
			expect(t, len(got), fmt.Sprint(len(want)))
			for i := range want {
				expect(t, got[i], want[i].String())
			}
		}
		discarding.follow(trying)
		expect(t, discarding.digest(), trying.digest())
	})
}

// submit answers a pipeline as a server does: it sends again what did not run, and reads what was handed back.
func (r *replica) submit(pipeline fsm.Commands) (values []client.Value) {
	for len(pipeline.Encoded) > 0 {
		outcome := r.apply(r.batch(fsm.Request{Commands: pipeline}))[0]
		values = append(values, replies(r.t, outcome.Reply)...)
		_, pipeline = pipeline.Split(outcome.Ran)
		if read, isHandedBack := pipeline.LeadingTriedRead(); isHandedBack {
			values = append(values, r.readAll(read)...)
			_, pipeline = pipeline.Split(1)
		}
	}
	return values
}

func TestOnlyAShortReplyIsGivenInTheLog(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("RPUSH l short " + strings.Repeat("v", 5000))
	pipeline := commands([]string{"INCR", "n"})
	for _, index := range []string{"0", "1", "0"} {
		pipeline.Add(fsm.TryRead([][]byte{[]byte("LINDEX"), []byte("l"), []byte(index)}))
	}
	outcomes := r.apply(r.batch(fsm.Request{Commands: pipeline}))
	expect(t, outcomes[0].Ran, "2")
	expect(t, describe(t, outcomes), `[0 done [1 "short"]]`)
}
