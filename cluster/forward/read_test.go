package forward

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/resp"
	"quorill/fsm/store"
)

// A fakeLeader confirms each question at index after a round trip, and answers any commands with 7.
type fakeLeader struct {
	link
	roundTrip time.Duration
	index     watch.Value[uint64]
	// questions counts them all, and runs those that came with commands.
	questions, runs watch.Value[int]
}

func (l *fakeLeader) read(_ context.Context, commands fsm.Commands) (readAnswer, error) {
	increment := func(n int) int { return n + 1 }
	l.questions.Update(increment)
	answer := readAnswer{index: l.index.Get()}
	if len(commands.Encoded) > 0 {
		l.runs.Update(increment)
		answer.hasReply = true
		answer.reply = []byte(fromLeader)
	}
	time.Sleep(l.roundTrip)
	return answer, nil
}

// These are the replies that show where a read ran.
const (
	fromLeader   = ":7\r\n"
	fromOwnState = ":0\r\n"
)

// withFakeLeader runs a test in virtual time, on an origin with an empty state.
func withFakeLeader(t *testing.T, test func(*testing.T, *Origin, *fakeLeader)) {
	machine, err := fsm.Open(t.TempDir(), store.Options{Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer machine.Close()
	synctest.Test(t, func(t *testing.T) {
		o := NewOrigin(t.Context(), Config{
			Machine: machine, Applied: new(watch.Value[uint64]), Replication: new(peer.Progress),
			Healthy: func() bool { return true },
		})
		leader := &fakeLeader{roundTrip: 20 * time.Millisecond}
		o.link.Set(leader)
		test(t, o, leader)
	})
}

// expectRead checks the reply to a read, and how long it took in virtual time.
func expectRead(t *testing.T, o *Origin, want string, least, most time.Duration) {
	t.Helper()
	commands := fsm.Commands{Protocol: resp.RESP2}
	commands.Add([][]byte{[]byte("XLEN"), []byte("s")})
	var out resp.Writer
	began := time.Now()
	_, err := o.Read(commands, &out)
	if got, took := string(out.Take()), time.Since(began); err != nil || got != want || took < least || took > most {
		t.Errorf("got %q and %v after %s, want %q after %s to %s", got, err, took, want, least, most)
	}
}

// A read that took less than a round trip would have shared a question that was sent before it began.
func TestReadsShareQuestionsAndEachTakesOneRoundTrip(t *testing.T) {
	withFakeLeader(t, func(t *testing.T, o *Origin, leader *fakeLeader) {
		const reads = 500
		for range reads {
			go expectRead(t, o, fromOwnState, leader.roundTrip, leader.roundTrip+maxGatherTime)
			time.Sleep(maxGatherTime / 10)
		}
		time.Sleep(2 * leader.roundTrip)
		if questions, runs := leader.questions.Get(), leader.runs.Get(); questions > reads/4 || runs > 0 {
			t.Errorf("the leader got %d questions, and ran %d reads", questions, runs)
		}
	})
}

func TestTheLeaderRunsTheReadsOfANodeThatLags(t *testing.T) {
	withFakeLeader(t, func(t *testing.T, o *Origin, leader *fakeLeader) {
		trip := leader.roundTrip
		leader.index.Set(1)
		time.AfterFunc(trip+maxLag/2, func() { o.config.Applied.Set(1) })
		expectRead(t, o, fromOwnState, trip+maxLag/2, trip+maxLag/2)

		// Only the first read waits in vain, however long the node stays behind.
		leader.index.Set(2)
		expectRead(t, o, fromLeader, trip, 2*trip+maxLag)
		time.Sleep(2 * lagMemory)
		expectRead(t, o, fromLeader, trip, trip)
		o.config.Applied.Set(2)
		expectRead(t, o, fromOwnState, trip, trip)

		o.config.Healthy = func() bool { return false }
		time.Sleep(healthCheckInterval)
		expectRead(t, o, fromLeader, trip, trip)
	})
}
