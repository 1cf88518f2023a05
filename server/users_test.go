package server_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"quorill/cluster/clustertest"
	"quorill/server"
)

const noKeyRight = "(error) NOPERM No permissions to access a key"

func startWithUsers(t *testing.T, users string) string {
	return startOne(t, server.Config{Credentials: server.Credentials{Users: users}})
}

func TestQueueCommandsNeedTheRightsToWhatTheyReadAndWrite(t *testing.T) {
	t.Parallel()
	u := login(t, startWithUsers(t, "user u on >u %R~r %W~w ~rw* +@all"), "u")
	// Each command is allowed with these keys in place of K, and with no other.
	for line, allowed := range map[string]string{
		"Q.ADD K DELAY 0 f v":                           "w rw",
		"Q.CANCEL K token":                              "w rw",
		"Q.NACK K g c 1-0":                              "w rw",
		"Q.EXTEND K g c 1-0":                            "w rw",
		"Q.RETAIN K MAX-LEN 5":                          "w rw",
		"Q.IMPORT CONSUMER K g c 1 1":                   "w rw",
		"Q.IMPORT PENDING K g 1-0 c 1 1":                "w rw",
		"Q.POLICY K g PAUSED ON":                        "w rw",
		"Q.POLICY rw2 g MAX-DELIVERIES 1 DEAD-LETTER K": "w rw",
		"Q.POLICY K g MAX-DELIVERIES 1 DEAD-LETTER rw2": "rw",
		"Q.REDRIVE K":                                   "rw",
		"Q.DELAYED K":                                   "r rw",
		"Q.INFO K":                                      "r rw",
	} {
		for _, key := range []string{"none", "r", "w", "rw"} {
			call := strings.ReplaceAll(line+" ", " K ", " "+key+" ")
			isAllowed := strings.Contains(" "+allowed+" ", " "+key+" ")
			if reply := u.do(call).String(); (reply != noKeyRight) != isAllowed {
				t.Errorf("%s: %s", call, reply)
			}
		}
	}
}

func TestARedriveWritesOnlyToStreamsThatItsUserMayWrite(t *testing.T) {
	t.Parallel()
	addr := startWithUsers(t, `user ops on >ops ~* +@all
user reader on >reader ~dead %R~* +@all
user writer on >writer ~dead %W~jobs +@all`)
	ops, reader, writer := login(t, addr, "ops"), login(t, addr, "reader"), login(t, addr, "writer")
	ops.send("XGROUP CREATE jobs g 0 MKSTREAM", "Q.POLICY jobs g ACK-TIMEOUT 1000")
	ops.expect("OK", "OK")
	for _, redrive := range []string{"Q.REDRIVE dead", `EVAL "return redis.call('Q.REDRIVE', 'dead')" 0`} {
		ops.check("XADD dead * f v q-stream jobs q-group g q-id 9 q-deliveries 1 q-reason fatal", `"…`)
		if reply := reader.do(redrive).String(); !strings.Contains(reply, "this user may not write to its stream") {
			t.Errorf("%s gave %s", redrive, reply)
		}
		writer.check(redrive, `["returned", 0, "appended", 1, "remaining", 0…`)
	}
}

func TestABackupNeedsToReadEveryKeyAndAChangeOfMembersToWriteThemToo(t *testing.T) {
	t.Parallel()
	addr := startWithUsers(t, "user reader on >reader %R~* +@all\nuser writer on >writer %W~* %R~a* +@all")
	reader, writer := login(t, addr, "reader"), login(t, addr, "writer")
	reader.check("Q.BACKUP", `"quorill backup…`)
	writer.check("Q.BACKUP", noKeyRight)
	for _, u := range []user{reader, writer} {
		u.send("Q.MEMBER REMOVE n9", "Q.MEMBER ADD n9 nowhere")
		u.expect(noKeyRight, noKeyRight)
	}
}

func TestACLListGivesRulesAndNoSecret(t *testing.T) {
	t.Parallel()
	addr := startOne(t, server.Config{Credentials: server.Credentials{
		Password: "default",
		Users:    "user app on >app %W~jobs &news +@all -@admin -debug -@json -ft.search",
	}})
	login(t, addr, "app").check("ACL LIST", "(error) NOPERM…")
	login(t, addr, "default").check("ACL LIST",
		`["user app on sanitize-payload %W~jobs resetchannels &news +@all -@admin -debug -@json -ft.search", `+
			`"user default on sanitize-payload ~* &* +@all"]`)
}

func TestAUsersFileFromASentinelIsAccepted(t *testing.T) {
	t.Parallel()
	u := login(t, startWithUsers(t, "user u on >u &* +@all -sentinel|failover -sentinel|set -sentinel|myid"), "u")
	u.send("SENTINEL REPLICAS quorill", "SENTINEL MYID")
	u.expect("[]", "(error) NOPERM…")
}

func TestTheDigestOfUsersChangesOnlyWithTheirMeaning(t *testing.T) {
	t.Parallel()
	const base = "user a on >x >y ~k %R~l &c +get +set -del\nuser b on >z +@all"
	s := serve(t, clustertest.Start(t, 1).Nodes[0], server.Config{})
	digest := func(users, password string) string {
		must(t, s.Reload(server.Credentials{Users: users, Password: password}))
		return s.Profile().UsersDigest
	}
	want := digest(base, "p")
	for _, same := range []string{
		"# ours\r\nuser b  on\t>z allcommands\r\n\r\n  user a on >x >y ~k %R~l &c +get +set -del \r\n",
		"user a +SET +get -del &c %r~l %RW~k >y >x on sanitize-payload\nuser b on >z +@all",
	} {
		if digest(same, "p") != want {
			t.Errorf("%q has another digest", same)
		}
	}
	if digest(base, "q") == want {
		t.Error("another --password-file has the same digest")
	}
	for from, to := range map[string]string{
		">x": ">w", "%R~l": "%W~l", "&c": "&d", "-del": "-get", "a on": "a off", "user b": "user c", "+@all": "+@read",
	} {
		if digest(strings.Replace(base, from, to, 1), "p") == want {
			t.Errorf("%s in place of %s has the same digest", to, from)
		}
	}
}

func TestTheUsersInTheManualCanDoWhatItSays(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/security.md")
	must(t, err)
	example := regexp.MustCompile("(?s)# Each HASH is from: (.*?)\n(.*?)```").FindStringSubmatch(string(manual))
	if example == nil {
		t.Fatal("the manual has no example of a users file")
	}
	hash, err := exec.CommandContext(t.Context(), "sh", "-c", example[1]).Output()
	must(t, err)
	u := connect(t, startWithUsers(t, strings.ReplaceAll(example[2], "HASH", strings.TrimSpace(string(hash)))))
	for line := range strings.Lines(example[2]) {
		u.check("AUTH "+strings.Fields(line)[1]+` "the password"`, "OK")
	}

	figures := []string{"INFO", "Q.INFO k", "XINFO GROUPS k", "XLEN k", "LLEN k", "ZCARD k", "SCARD k", "HLEN k", "STRLEN k"}
	payloads := []string{
		"XRANGE k - +", "XINFO STREAM k", "Q.DELAYED k", "LRANGE k 0 1", "ZRANGE k 0 1", "SSCAN k 0", "HGETALL k", "GET k",
	}
	changes := []string{"Q.REDRIVE k", "XDEL k 1-0", "Q.CANCEL k token", "Q.POLICY k g PAUSED ON", "XREADGROUP GROUP g c STREAMS k >"}
	all := slices.Concat(figures, payloads, changes)
	for name, allowed := range map[string][]string{"watcher": figures, "reader": slices.Concat(figures, payloads), "ops": all} {
		u.check("AUTH "+name+` "the password"`, "OK")
		for _, line := range all {
			reply := u.do(line).String()
			if strings.Contains(reply, "NOPERM") == slices.Contains(allowed, line) {
				t.Errorf("%s, as %s: %s", line, name, reply)
			}
		}
	}
}
