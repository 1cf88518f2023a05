package server_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"quorill/internal/client"
	"quorill/server"
)

func TestBadInputClosesOnlyItsOwnConnection(t *testing.T) {
	addr := startOne(t, server.Config{})
	bystander := connect(t, addr)
	for i, c := range []struct{ input, cause string }{
		{"*1\r\n$9223372036854775807\r\n", "invalid bulk length"},
		{"*1\r\n$-2\r\n", "invalid bulk length"},
		{"*99999999999\r\n", "invalid multibulk length"},
		{"*1048577\r\n", "request has more than the limit of 1048576 arguments"},
		{"*1\r\n\r\n", "expected '$', got ' '"},
		{"*2\r\n$4\r\nECHO\r\n$16777216\r\n", "request is larger than --max-request-bytes, 16777216 bytes"},
		{"ECHO 'a\r\n", "unbalanced quotes in request"},
		{strings.Repeat("x", 70_000), "too big inline request"},
	} {
		u := connect(t, addr)
		u.write("XADD s 1-* f v\r\n" + c.input + "FLUSHALL\r\n")
		u.expect(fmt.Sprintf(`"1-%d"`, i), "(error) ERR Protocol error: "+c.cause)
		u.expectClosed()
		bystander.check("XLEN s", fmt.Sprint(i+1))
	}
}

func TestAnHTTPRequestRunsNothing(t *testing.T) {
	addr := startOne(t, server.Config{})
	u := connect(t, addr)
	u.write("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nXADD s 1 f v\r\n")
	u.expectClosed()
	connect(t, addr).check("DBSIZE", "0")
}

func TestHalfACommandWaitsOrIsDropped(t *testing.T) {
	addr := startOne(t, server.Config{})
	whole := string(client.Encode([]string{"XADD", "s", "1-*", "f", "value"}))
	slow, quitter := connect(t, addr), connect(t, addr)
	for _, b := range []byte(whole) {
		slow.write(string(b))
	}
	slow.expect(`"1-0"`)
	quitter.write(whole + whole[:len(whole)-3])
	must(t, quitter.Conn.Conn.(*net.TCPConn).CloseWrite())
	quitter.expect(`"1-1"`)
	quitter.expectClosed()
	slow.check("XLEN s", "2")
}

func TestAStrangerMaySendLittle(t *testing.T) {
	addr := startOne(t, server.Config{Credentials: server.Credentials{Password: "sesame"}})
	large := []string{"ECHO", strings.Repeat("x", 20_000)}
	stranger, known := connect(t, addr), connect(t, addr)
	must(t, stranger.Send(large))
	stranger.expect("(error) ERR Protocol error: request is larger than the limit before AUTH, 16384 bytes")
	stranger.expectClosed()
	must(t, known.Send([]string{"AUTH", "sesame"}, large))
	known.expect("OK", `"xxx…`)
	for _, line := range []string{"INFO ALL", "CONFIG GET *", "CLIENT LIST"} {
		if reply := known.do(line).String(); strings.Contains(reply, "sesame") {
			t.Errorf("%s shows the password", line)
		}
	}
}

func TestAClientThatNeverReadsIsDropped(t *testing.T) {
	addr := startOne(t, server.Config{StallTimeout: 300 * time.Millisecond})
	u, deaf := connect(t, addr), connect(t, addr)
	u.fill("s", 50, strings.Repeat("v", 60_000))
	deaf.check("PING", "PONG")
	deaf.write(strings.Repeat("XRANGE s - +\r\n", 1000))
	eventually(t, "it is dropped", func() bool {
		u.check("XADD other * f v", `"…`)
		return u.do("INFO clients").InfoField("connected_clients") == "1"
	})
	u.check("XLEN s", "50")
}

func TestAPipelineMayBeSentWholeBeforeAnyReplyIsRead(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	const commands = 3000
	text := strings.Repeat("x", 10_000)
	u.write(strings.Repeat("ECHO "+text+"\r\n", commands))
	for range commands {
		if got := u.receive().Text; got != text {
			t.Fatalf("got %.50q", got)
		}
	}
}

func TestLargeRequestsBeyondTheBudgetAreSlowedNotRefused(t *testing.T) {
	addr := startOne(t, server.Config{})
	request := client.Encode([]string{"EXISTS", "s"}, []string{"SELECT", strings.Repeat("9", server.DefaultMaxRequestBytes-100)})
	var senders sync.WaitGroup
	var users []user
	for range 12 {
		u := connect(t, addr)
		users = append(users, u)
		senders.Go(func() {
			if _, err := u.Write(request); err != nil {
				t.Error(err)
			}
		})
	}
	for _, u := range users {
		u.expect("0", "(error) ERR value is not an integer or out of range")
	}
	senders.Wait()
}

func TestClientsPastTheLimitAreTurnedAway(t *testing.T) {
	addr := startOne(t, server.Config{MaxClients: 1})
	first := connect(t, addr)
	first.check("PING", "PONG")
	second := connect(t, addr)
	second.expect("(error) ERR max number of clients reached")
	second.expectClosed()
	first.check("PING", "PONG")
}

func TestEveryCommandSurvivesAnyNumberOfArguments(t *testing.T) {
	u := connect(t, startOne(t, server.Config{}))
	for _, name := range u.do("COMMAND LIST").Items {
		if name.Text == "quit" {
			continue
		}
		for _, filler := range []string{" x", " 1", ` ""`} {
			if name.Text[0] == 'b' && filler == " 1" {
				filler = " 0.001" // a timeout
			}
			for n := range 9 {
				u.send(strings.Replace(name.Text, "|", " ", 1)+strings.Repeat(filler, n), "RESET")
				replies := 1
				if strings.HasSuffix(name.Text, "subscribe") {
					replies = max(1, n)
				}
				for range replies {
					u.receive()
				}
				u.expect("RESET")
			}
		}
	}
}
