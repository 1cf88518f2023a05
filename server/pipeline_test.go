package server_test

import (
	"strings"
	"testing"
	"time"

	"quorill/internal/client"
	"quorill/server"
)

func TestAPipelineWithMoreRepliesThanAreKeptCompletes(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	// The key makes the commands more than the kernel's buffers take.
	key, value := strings.Repeat("k", 200), strings.Repeat("v", 1000)
	u.check("RPUSH "+key+" "+value, "1")
	const commands = 120_000
	u.write(strings.Repeat(string(client.Encode([]string{"LINDEX", key, "0"})), commands))
	for i := range commands {
		if got := u.receive(); got.Text != value {
			t.Fatalf("reply %d is %.100s", i, got)
		}
	}
	u.check("PING", "PONG")
}

func TestAPipelinePastTheLimitGetsAnErrorForEachCommandThatDidNotRun(t *testing.T) {
	addr := startOne(t, server.Config{})
	text := strings.Repeat("x", 100_000)
	const commands = 2000
	pipeline := strings.Repeat(string(client.Encode([]string{"ECHO", text})), commands)
	expectRefusal := func(u user) {
		t.Helper()
		refused := 0
		for i := range commands {
			switch got := u.receive(); {
			case got.Kind == client.Error && strings.Contains(got.Text, "the limit is 64 MiB"):
				refused++
			case refused > 0 || got.Text != text:
				t.Fatalf("reply %d is %.100s, after %d errors", i, got, refused)
			}
		}
		if refused == 0 {
			t.Fatal("nothing was refused")
		}
		u.expectClosed()
	}
	u := connect(t, addr)
	u.write(pipeline)
	expectRefusal(u)

	// Behind a blocked command the same limit holds, so a hang-up is still seen.
	blocked, gone, observer := connect(t, addr), connect(t, addr), connect(t, addr)
	block(gone, observer, "BLPOP q 0")
	block(blocked, observer, "BLPOP q 0")
	gone.write(pipeline)
	must(t, gone.Close())
	// This client is slow, and pauses in the middle of its last command but one.
	pauseAt := len(pipeline) - len(text)*3/2
	blocked.write(pipeline[:pauseAt])
	time.Sleep(150 * time.Millisecond)
	blocked.write(pipeline[pauseAt:])
	blocked.expect("(error) ERR too many commands wait…")
	expectRefusal(blocked)
	observer.check("RPUSH q job", "1")
	observer.check("LLEN q", "1")
}

func TestASubscriberReceivesItsOwnLastMessage(t *testing.T) {
	c := startThree(t)
	for i := range 30 {
		u := connect(t, c.addrs[i%3])
		u.do("HELLO 3")
		channel := "x" + strings.Repeat("x", i)
		u.do("SUBSCRIBE " + channel)
		u.send("PUBLISH "+channel+" m", []string{"QUIT", "RESET"}[i%2])
		if got := u.receive().String() + u.receive().String(); !strings.Contains(got, `"message"`) {
			t.Fatalf("got %s", got)
		}
		u.expect([]string{"OK", "RESET"}[i%2])
	}
}
