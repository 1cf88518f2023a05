package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

// spyOn passes connections to addr, and calls before with each line that a client sends.
func spyOn(t *testing.T, addr string, before func(line string)) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server) }()
		for lines := bufio.NewReader(client); err == nil; {
			var line string
			line, err = lines.ReadString('\n')
			before(strings.TrimSpace(line))
			_, _ = io.WriteString(server, line)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
	return listener.Addr().String()
}

func TestImportKeepsEveryDetail(t *testing.T) {
	t.Parallel()
	certificate, key := newCertificate(t)
	tlsPort, caFile := reservePort(t), writeFile(t, certificate)
	source := startRedis(t, "--tls-port", fmt.Sprint(tlsPort), "--tls-cert-file", caFile, "--tls-key-file", writeFile(t, key), "--tls-auth-clients", "no")
	const odd = "odd\x00\xff\r\n"
	lines := []string{"ACL SETUSER reader on >sesame ~* +@read +info +time +select", "XGROUP CREATE s g 0 MKSTREAM", "XGROUP CREATE empty g $ MKSTREAM",
		"SET " + odd + " " + odd, "SET blank ", "XADD last 18446744073709551615-18446744073709551615 f v"}
	for i := range 1200 {
		value := strings.Repeat("v", []int{1, 200_000}[i%400/399])
		lines = append(lines, fmt.Sprint("XADD s ", i+1, " f ", value, " f twice"), fmt.Sprint("RPUSH l ", i, value))
	}
	source.do(append(lines, "XREADGROUP GROUP g "+odd+" COUNT 900 STREAMS s >", "XCLAIM s g slow 0 7 IDLE 500000 RETRYCOUNT 9", "XGROUP CREATE s late 1100",
		"XGROUP CREATECONSUMER s late idle", "XDEL s 8 1200", "XTRIM s MINID 5", "EXPIRE s 9000", "EXPIRE l 9000", "SELECT 3", "SET other db", "SELECT 0")...)
	skipped := source.addVectorSet("vectors")
	isNew := strings.Contains(source.do("INFO server"), "redis_version:8.8")
	if isNew {
		source.do("XNACK s g FATAL IDS 1 9")
	}

	f := newFleet(t, 1)
	q := f.start(0, 1)
	q.do("SET blank mine", "XADD quorill-import:"+strings.Repeat("A", 26)+" 1 left over", "SET quorill-import:mine v")
	args := []string{"import", "--addr", f.addr(0), "--from", "rediss://reader@" + ports.Addr(tlsPort), "--from-ca-file", caFile, "--from-password-file", writeFile(t, "sesame")}
	run(t, false, `key "blank": was already in Quorill`, args...)
	q.check("GET blank", "mine")
	run(t, true, fmt.Sprintf("Keys copied: 1, with 0 entries and elements. Already there: 6. Skipped: %d.\nEvery key of the source that was not skipped is the same in Quorill.\nKeys that only Quorill has: 1.", skipped), append(args, "--replace")...)
	q.check("DBSIZE", "7")
	q.check("XPENDING s g 7 8 9", `(?s)\[\[7-0 slow 5\d{5} 9\] \[8-0 odd.* 1\]\]`)
	q.check("TTL s", `89\d\d|9000`)
	same := []string{"XRANGE s - +", "XRANGE last - +", "LRANGE l 0 -1", "GET " + odd, "GET blank", "XPENDING s g", "XREADGROUP GROUP late w COUNT 1 STREAMS s >", "XADD s 1200-1 f v"}
	if isNew {
		same = append(same, "PEXPIRETIME l", "XPENDING s g 9 9 1", "XINFO GROUPS empty")
	}
	for _, line := range same {
		if got, want := q.do(line), source.do(line); got != want {
			t.Errorf("%s\ngot  %.300s\nwant %.300s", line, got, want)
		}
	}
	connect(t, redis.Options{Addr: f.addr(0), DB: 3}).check("GET other", "db")
}

func TestImportGoesOnAfterAKillAndReportsASourceThatChanged(t *testing.T) {
	t.Parallel()
	source, f := startRedis(t), newFleet(t, 1)
	q := f.start(0, 1)
	var lines []string
	for i := range 2000 {
		lines = append(lines, fmt.Sprint("XADD s ", i+1, " f v"))
	}
	source.do(lines...)
	through := func(before func(string)) []string {
		return []string{"import", "--addr", f.addr(0), "--from", "redis://:sesame@" + spyOn(t, source.Options().Addr, before)}
	}
	halfWay := make(chan struct{})
	killed := start(t, through(func(line string) {
		if line == "(20-0" {
			close(halfWay)
			<-t.Context().Done()
		}
	})...)
	<-halfWay
	must(t, killed.Process.Kill())
	q.check("EXISTS s", "0")

	meddling := func(line string) func(string) {
		var once sync.Once
		return func(sent string) {
			if strings.HasPrefix(sent, "(2") {
				once.Do(func() { source.Do(t.Context(), "EVAL", "redis.call("+line+")", 0) })
			}
		}
	}
	run(t, false, `key "s": changed on one side since it was copied, in its contents`, through(meddling("'XDEL', 's', '3'"))...)
	q.check("KEYS *", `\[s\]`)
	run(t, false, `key "new": appeared in the source`, append(through(meddling("'SET', 'new', 'v'")), "--replace")...)
	run(t, true, "Both sides agree", through(func(string) {})...)
	q.check("XLEN s", "1999")
	source.do("DEL new")
	run(t, true, `key "new": is only in Quorill`, through(func(string) {})...)
	source.do(fmt.Sprint("REPLICAOF 127.0.0.1 ", reservePort(t)))
	run(t, false, "not in step", through(func(string) {})...)
	run(t, false, "the same cluster", "import", "--addr", f.addr(0), "--from", "redis://"+f.addr(0))
}

func TestImportBearsKeysThatExpireAndItemsThatGrow(t *testing.T) {
	t.Parallel()
	source, f := startRedis(t), newFleet(t, 1)
	q := f.start(0, 1)
	q.do("DBSIZE")
	source.do(append(slices.Repeat([]string{"RPUSH growing v"}, 340), slices.Repeat([]string{"RPUSH growing " + strings.Repeat("v", 1<<20)}, 12)...)...)
	var lines []string
	for i := range 3000 {
		lines = append(lines, fmt.Sprintf([]string{"SET k%d v", "RPUSH k%d v", "XADD k%d * f v", "HSET k%d f v", "SADD k%d v", "ZADD k%d 1 v"}[i%6], i), fmt.Sprint("PEXPIRE k", i, " ", 1+i/2))
	}
	source.do(lines...)
	run(t, true, "Both sides agree", "import", "--addr", f.addr(0), "--from", "redis://:sesame@"+source.Options().Addr)
	q.check("LLEN growing", "352")
}

func TestImportFromAReplicaWaitsForWordFromItsMaster(t *testing.T) {
	t.Parallel()
	master, f := startRedis(t, "--repl-ping-replica-period", "3600", "--repl-diskless-sync", "no"), newFleet(t, 1)
	replica, q := startRedis(t, "--masterauth", "sesame"), f.start(0, 1)
	replica.do("REPLICAOF " + strings.Replace(master.Options().Addr, ":", " ", 1))
	eventually(t, "the link is up", func() bool { return strings.Contains(replica.do("INFO replication"), "master_link_status:up") })
	var polls atomic.Int64
	run(t, true, "Both sides agree", "import", "--addr", f.addr(0), "--from", "redis://:sesame@"+spyOn(t, replica.Options().Addr, func(line string) {
		if line == "INFO" && polls.Add(1) == 5 {
			master.Set(t.Context(), "late", "v", 0)
		}
	}))
	q.check("GET late", "v")
}
