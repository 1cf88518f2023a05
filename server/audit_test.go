package server_test

import (
	"log/slog"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"quorill/cluster/clustertest"
	"quorill/server"
)

// A loggedServer keeps what its server logs.
type loggedServer struct {
	*server.Server
	addr string

	mu  sync.Mutex
	log strings.Builder
}

func startLogged(t *testing.T) *loggedServer {
	s := new(loggedServer)
	var err error
	s.Server, err = server.Listen("127.0.0.1:0", server.Config{
		Credentials:    server.Credentials{Users: "user ops on >ops ~* &* +@all\nuser app on >app ~* +get"},
		SentinelListen: "127.0.0.1:0",
		Log:            slog.New(slog.NewTextHandler(s, nil)),
	})
	must(t, err)
	s.Serve(clustertest.Start(t, 1).Nodes[0])
	t.Cleanup(func() { s.Shutdown(t.Context()) })
	s.addr = s.Addr().String()
	return s
}

func (s *loggedServer) Write(b []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(b)
}

// matches returns the first group of each match of pattern in the log.
func (s *loggedServer) matches(pattern string) (found []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(s.log.String(), -1) {
		found = append(found, match[1])
	}
	return found
}

func (s *loggedServer) expect(t *testing.T, pattern string, want ...string) {
	t.Helper()
	if got := s.matches(pattern); !slices.Equal(got, want) {
		t.Errorf("the log has\n%q, want\n%q", got, want)
	}
}

func (s *loggedServer) skipped(t *testing.T, kind string) (total int) {
	for _, count := range s.matches(`kind="` + kind + `" skipped=(\d+)`) {
		n, err := strconv.Atoi(count)
		must(t, err)
		total += n
	}
	return total
}

func TestFailedLoginsAreLoggedWithoutPasswords(t *testing.T) {
	t.Parallel()
	s := startLogged(t)
	u := connect(t, s.addr)
	for _, line := range []string{"AUTH ops sesame", "HELLO 3 AUTH app sesame", "AUTH sesame ops", "AUTH sesame"} {
		u.check(line, "(error) WRONGPASS…")
	}
	u.check("AUTH ops ops", "OK")
	s.expect(t, `msg="failed login" user=(.*) port=client addr=`+u.LocalAddr().String(),
		"ops", "app", `"(no such user)"`, `"(no such user)"`)
	s.expect(t, "(sesame)")
}

func TestAdministrativeCommandsAreLoggedAndPollingIsNot(t *testing.T) {
	t.Parallel()
	s := startLogged(t)
	ops, app := login(t, s.addr, "ops"), login(t, s.addr, "app")
	for _, line := range []string{
		"SET k v", "GET k", "INFO", "CONFIG GET *", "SLOWLOG GET", "SLOWLOG LEN", "LATENCY LATEST", "CLIENT LIST", "Q.STATUS",
		"SENTINEL MASTERS", "CONFIG SET requirepass sesame", "ACL SETUSER x >sesame",
	} {
		ops.do(line)
		app.do(line)
	}
	actions := []string{
		"FLUSHDB", "FLUSHALL SYNC", "SCRIPT FLUSH", "CLIENT KILL ID 1", "CLIENT UNBLOCK 1", "SLOWLOG RESET", "ACL LIST",
		"Q.VERIFY", "Q.TRANSFER n1", "Q.MEMBER ADD n2 nowhere", "Q.MEMBER REMOVE n2", "Q.BACKUP",
	}
	for _, line := range actions {
		ops.do(line)
		app.check(line, "(error) NOPERM…")
	}
	ops.check("Q.BACKUP", "nil") // the end of the same backup
	connect(t, s.addr).check("FLUSHALL", "(error) NOAUTH…")
	s.expect(t, `msg="administrative command" user=ops port=client addr=\S+ command="?([^"\n]*)`, actions...)
	s.expect(t, `refused" user=app .* command="?([^"\n]*)"? error="NOPERM`, actions...)
	s.expect(t, `refused" user="" .* command=(\S*) error="NOAUTH`, "FLUSHALL")
	s.expect(t, "(sesame)")
}

func TestAClientCannotForgeOrSwellALineOfTheLog(t *testing.T) {
	t.Parallel()
	s := startLogged(t)
	ops := login(t, s.addr, "ops")
	ops.doWords("Q.TRANSFER", "a\nlevel=ERROR\x1b[2J", "two words", strings.Repeat("队", 1000))
	ops.doWords(slices.Repeat([]string{"FLUSHALL"}, 100)...)
	s.expect(t, `command=(.*)`,
		`"Q.TRANSFER a\nlevel=ERROR\x1b[2J \"two words\" `+strings.Repeat("队", 42)+`…"`,
		`"`+strings.Repeat("FLUSHALL ", 12)+`…"`)
}

func TestAFloodIsCountedAndHidesNoCommand(t *testing.T) {
	t.Parallel()
	const attempts, burst = 500, 20
	s := startLogged(t)
	stranger := connect(t, s.addr)
	began := time.Now()
	flood := func() {
		for range attempts {
			stranger.send("AUTH ops x", "FLUSHALL")
			stranger.expect("(error) WRONGPASS…", "(error) NOAUTH…")
		}
	}
	isAllCounted := func(events int) bool {
		return len(s.matches(`msg="(failed login)"`))+s.skipped(t, "failed logins") == events &&
			len(s.matches(`command (refused)`))+s.skipped(t, "refused commands") == events
	}
	flood()
	login(t, s.addr, "ops").check("FLUSHDB", "OK")
	s.expect(t, `user=ops .* command=(.*)`, "FLUSHDB")
	eventually(t, "the log counts what it skipped, with no further event", func() bool { return isAllCounted(attempts) })

	flood()
	s.Shutdown(t.Context())
	if !isAllCounted(2 * attempts) {
		t.Error("the server stopped without counting what it had skipped")
	}
	if lines := len(s.matches(`msg="(failed login)"`)); lines > burst+int(time.Since(began).Seconds()) {
		t.Errorf("%d lines were logged in %v", lines, time.Since(began))
	}
}

func TestHTTPRequestsToAPortForClientsCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	s := startLogged(t)
	began := time.Now()
	for range 100 {
		stranger := connect(t, s.addr)
		_, err := stranger.Write([]byte("POST / HTTP/1.1\r\n"))
		must(t, err)
		stranger.expectClosed()
	}
	// The limit goes by the clock's seconds, and the first and the last of those may be only begun.
	most := int(time.Since(began).Seconds()) + 2
	if lines := len(s.matches("(spoke HTTP)")); lines == 0 || lines > most {
		t.Errorf("%d lines were logged in %v", lines, time.Since(began))
	}
}
