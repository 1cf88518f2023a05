package main

import (
	"encoding/json"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/redcon"

	"quorill/cluster"
	"quorill/internal/ports"
)

// statusOf returns what `status --json` prints, whether or not the cluster is healthy.
func statusOf(t *testing.T, args ...string) (status cluster.Status) {
	t.Helper()
	out, _, _ := runApart(t, append([]string{"status", "--json"}, args...)...)
	must(t, json.Unmarshal(out, &status))
	return status
}

func TestStatusTellsTheTruthWhileNodesGoDown(t *testing.T) {
	f := newFleet(t, 3)
	for i := range 3 {
		f.nodes[i] = start(t, "serve", "--id", f.name(i), "--listen", f.addr(i), "--peers", f.peer(0)+","+f.peer(1)+","+f.peer(2))
	}
	for _, node := range f.nodes {
		node.await("new leader", 1)
	}
	all := f.addr(0) + "," + f.addr(1) + ", " + f.addr(2)
	awaitUpToDate := func(want ...bool) (status cluster.Status) {
		t.Helper()
		eventually(t, "the right members are up to date", func() bool {
			status = statusOf(t, "--addr", all)
			return slices.EqualFunc(status.Members, want, func(m cluster.MemberStatus, is bool) bool { return m.UpToDate == is })
		})
		return status
	}
	awaitUpToDate(true, true, true)

	must(t, f.nodes[0].Process.Signal(syscall.SIGSTOP))
	frozen := awaitUpToDate(false, true, true).Members[0]
	must(t, f.nodes[0].Process.Kill())
	_ = f.nodes[0].Wait() // Until it has gone, its ports reset connections and do not refuse them.
	if frozen.Error != "did not answer within 1 s" {
		t.Errorf("a frozen node %s", frozen.Error)
	}
	run(t, true, "refuses connections at "+ports.Addr(f.ports[0]+1), "status", "--addr", all)
	run(t, true, "Wrote", "backup", "--out", "file", "--addr", all)

	must(t, f.nodes[1].Process.Kill())
	awaitUpToDate(false, false, false)
	table := run(t, false, "no healthy majority", "status", "--addr", all)
	if !regexp.MustCompile(`(?m)^n3 .* \? `).MatchString(table) || strings.Contains(table, "dial tcp") {
		t.Errorf("the last node shows\n%s", table)
	}

	must(t, f.nodes[2].Process.Kill())
	_ = f.nodes[2].Wait()
	failure := run(t, false, "No node answers", "status", "--addr", all)
	if strings.Count(failure, "no answer from") != 3 {
		t.Errorf("not every node is named:\n%s", failure)
	}
}

func TestANodeThatServesIsPreferredToOneThatOnlyAnswers(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	f.start(0, 1)
	f.nodes[0].await("new leader", 1)
	// This one waits for a peer that never starts.
	start(t, "serve", "--id", f.name(1), "--listen", f.addr(1), "--peers", f.peer(1)+","+f.peer(2)).await("msg=serving", 1)
	run(t, true, "led by n1", "status", "--addr", f.addr(1), "--addr", f.addr(0))
	run(t, false, f.addr(1)+" has not joined", "status", "--addr", f.addr(2)+","+f.addr(1))
}

func TestStatusWarnsOfDifferentUsersAndMasterNames(t *testing.T) {
	t.Parallel()
	const ops, app = "user ops on >sesame ~* +@all", "user app on >app ~jobs +xadd"
	f := newFleet(t, 2)
	usersFiles := []string{writeFile(t, ops+"\n"+app+"\n"), writeFile(t, ops)}
	for i, masterName := range []string{"jobs", "mail"} {
		f.nodes[i] = start(t, "serve", "--id", f.name(i), "--listen", f.addr(i), "--peers", f.peer(0)+","+f.peer(1),
			"--users-file", usersFiles[i], "--master-name", masterName)
	}
	for _, node := range f.nodes {
		node.await("new leader", 1)
	}
	flags := []string{"--addr", f.addr(0), "--user", "ops", "--password-file", writeFile(t, "sesame")}
	eventually(t, "the cluster is healthy", func() bool { return statusOf(t, flags...).Healthy })
	run(t, true, "different users or passwords: one set on n1; another on n2", append(flags, "status")...)

	must(t, os.WriteFile(usersFiles[1], []byte("\ufeff# the same\r\n"+app+"\r\n"+ops+"\r\n"), 0o600))
	must(t, f.nodes[1].Process.Signal(syscall.SIGHUP))
	f.nodes[1].await("reloaded", 1)
	warnings := statusOf(t, flags...).Warnings
	if len(warnings) != 1 || !strings.Contains(warnings[0], `different master names: "jobs" on n1; "mail" on n2`) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestTheStatusOfAnOlderNodeIsCompleted(t *testing.T) {
	t.Parallel()
	// Release 0.1.0 has neither up_to_date nor warnings.
	const released = `{"leader": "n1", "healthy": true, "members": [
		{"name": "n1", "behind": 0}, {"name": "n2", "behind": 5}, {"name": "n3", "behind": 0, "error": "EOF"}]}`
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	answer := func(c redcon.Conn, request redcon.Command) {
		if string(request.Args[0]) == "Q.STATUS" {
			c.WriteBulkString(released)
		} else {
			c.WriteError("ERR unknown command")
		}
	}
	go func() { _ = redcon.Serve(listener, answer, nil, nil) }()

	status := statusOf(t, "--addr", listener.Addr().String())
	var upToDate []bool
	for _, m := range status.Members {
		upToDate = append(upToDate, m.UpToDate)
	}
	if !slices.Equal(upToDate, []bool{true, false, false}) || status.Warnings == nil {
		t.Errorf("the status is %#v", status)
	}
}

func TestASentinelPortIsNotTakenForAnotherProgram(t *testing.T) {
	t.Parallel()
	port := reservePort(t, 1)
	start(t, "serve", "--listen", ports.Addr(port), "--sentinel-listen", ports.Addr(port+1)).await("msg=serving", 1)
	run(t, false, "is not the client port of a Quorill node", "status", "--addr", ports.Addr(port+1))
}
