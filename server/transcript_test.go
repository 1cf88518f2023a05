package server_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"quorill/server"
)

var rewrite = flag.Bool("rewrite", false, "record the transcripts again from -redis")

// A transcript is one connection to an empty server. Its lines are
//
//	# a comment
//	> a command, as typed into redis-cli
//	Redis's reply in RESP2
//	resp3: its reply in RESP3, if that differs
//	ours: old => new, a deliberate difference, written by hand
//	ours: resp3: old => new, a further one in RESP3
//
// Those whose name starts with "password" have transcriptPassword set.
const transcriptPassword = "sesame"

// nextReply, as a command, sends nothing and reads one more reply.
const nextReply = "..."

type exchange struct {
	comments, differences []string
	command, resp2, resp3 string
}

func readTranscript(t *testing.T, path string) (exchanges []exchange) {
	text, err := os.ReadFile(path)
	must(t, err)
	var comments []string
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		mark, rest, _ := strings.Cut(line, " ")
		switch last := len(exchanges) - 1; mark {
		case "", "#":
			comments = append(comments, line)
		case ">":
			exchanges, comments = append(exchanges, exchange{comments: comments, command: rest}), nil
		case "resp3:":
			exchanges[last].resp3 = rest
		case "ours:":
			exchanges[last].differences = append(exchanges[last].differences, rest)
		default:
			exchanges[last].resp2, exchanges[last].resp3 = line, line
		}
	}
	return exchanges
}

func writeTranscript(t *testing.T, path string, exchanges []exchange) {
	var lines []string
	for _, e := range exchanges {
		lines = append(append(lines, e.comments...), "> "+e.command, e.resp2)
		if e.resp3 != e.resp2 {
			lines = append(lines, "resp3: "+e.resp3)
		}
		for _, difference := range e.differences {
			lines = append(lines, "ours: "+difference)
		}
	}
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// play returns a server's side of a transcript.
func play(t *testing.T, addr, password string, exchanges []exchange) []exchange {
	played := append([]exchange(nil), exchanges...)
	for _, protocol := range []string{"2", "3"} {
		u := connect(t, addr)
		if password == "" {
			u.check("FLUSHALL", "OK")
			u.do("HELLO " + protocol)
		}
		var transaction queued
		for i, e := range exchanges {
			var reply string
			if e.command == nextReply {
				reply = u.receive().String()
			} else {
				reply = transaction.blur(split(t, e.command), u.do(e.command)).String()
			}
			if played[i].resp3 = reply; protocol == "2" {
				played[i].resp2 = reply
			}
		}
		_ = u.Close()
	}
	return played
}

func (e exchange) redis(resp3 bool) string {
	if resp3 {
		return e.resp3
	}
	return e.resp2
}

// ours returns what Quorill should say.
func (e exchange) ours(resp3 bool) string {
	reply := e.redis(resp3)
	for _, difference := range e.differences {
		if difference, onlyResp3 := strings.CutPrefix(difference, "resp3: "); resp3 || !onlyResp3 {
			redis, ours, _ := strings.Cut(difference, " => ")
			reply = strings.ReplaceAll(reply, redis, ours)
		}
	}
	return reply
}

func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if must(t, err); len(paths) == 0 {
		t.Fatal("no transcripts")
	}
	cluster := startThree(t)
	_, follower, _ := cluster.Roles()
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			recorded, password := readTranscript(t, path), ""
			if strings.HasPrefix(filepath.Base(path), "password") {
				password = transcriptPassword
			}
			compare := func(who string, played []exchange, want func(exchange, bool) string) {
				for i, e := range recorded {
					if got := played[i]; got.resp2 != want(e, false) || got.resp3 != want(e, true) {
						t.Errorf("> %s\n%s: %s\nwant: %s\n%[2]s in RESP3: %[5]s\nwant in RESP3: %s", e.command, who, got.resp2, want(e, false), got.resp3, want(e, true))
					}
				}
			}
			if *redisServer != "" {
				played := play(t, startRedis(t, "--requirepass", password), password, recorded)
				if *rewrite {
					recorded = played
					writeTranscript(t, path, played)
				}
				compare("Redis", played, exchange.redis)
			}
			connect(t, cluster.addrs[follower]).check("FLUSHALL", "OK")
			addr := serve(t, cluster.Nodes[follower], server.Config{Credentials: server.Credentials{Password: password}}).Addr().String()
			compare("ours", play(t, addr, password, recorded), exchange.ours)
		})
	}
}
