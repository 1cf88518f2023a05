package frameworks

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// launcher runs a program at a lower priority, so that the frameworks do not starve the nodes that share their machine.
// It kills the program's process group when descriptor 3 closes, so that no worker outlives even a test that crashes.
const launcher = `(read _ <&3; kill -KILL 0) > /dev/null 2>&1 & exec nice -n 3 "$@" 3<&-`

// A program is a framework's process in one role.
type program struct {
	name     string
	stdin    io.Writer
	lifeline io.Closer
	// exited is closed once the process has ended and all its output has been read. exitErr is set before that.
	exited  chan struct{}
	exitErr error

	mu     sync.Mutex
	stderr []string
}

// start runs a framework's program until the test ends. One address is used directly, and several as Sentinels.
// onLine is given each line of the standard output.
func (f framework) start(t *testing.T, addrs []string, onLine func(string), args ...string) *program {
	cmd := exec.Command("sh", slices.Concat([]string{"-c", launcher, "sh"}, f.command, args)...) //nolint:noctx // see launcher
	cmd.Dir = "testdata"
	cmd.Env = append(os.Environ(),
		"PATH="+*tools+":"+os.Getenv("PATH"), "NODES="+strings.Join(addrs, ","), "PASSWORD="+password,
		"PYTHONDONTWRITEBYTECODE=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	watched, lifeline, err := os.Pipe()
	must(t, err)
	defer func() { _ = watched.Close() }()
	cmd.ExtraFiles = []*os.File{watched}
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	stderr, stderrErr := cmd.StderrPipe()
	must(t, errors.Join(stdinErr, stdoutErr, stderrErr))
	must(t, cmd.Start())

	p := &program{name: f.name + "'s " + args[0], stdin: stdin, lifeline: lifeline, exited: make(chan struct{})}
	go func() {
		var readers sync.WaitGroup
		readers.Go(func() { readLines(stdout, onLine) })
		readers.Go(func() {
			readLines(stderr, func(line string) {
				if f.harmless == nil || !f.harmless.MatchString(line) {
					p.log(line)
				}
			})
		})
		readers.Wait()
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop()
		if logged := p.logged(); t.Failed() && logged != "" {
			t.Logf("%s logged:\n%s", p.name, logged)
		}
	})
	return p
}

func readLines(r io.Reader, onLine func(string)) {
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadString('\n')
		if line = strings.TrimSpace(line); line != "" {
			onLine(line)
		}
		if err != nil {
			return
		}
	}
}

func (p *program) log(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stderr = append(p.stderr, time.Now().Format("15:04:05.000 ")+line)
}

// logged returns the errors and warnings that the program has printed.
func (p *program) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.stderr, "\n")
}

func (p *program) stop() {
	_ = p.lifeline.Close() // It may be closed already.
	<-p.exited
}

// run runs a framework's program to its end. The program must succeed, and log nothing.
func (f framework) run(t *testing.T, limit time.Duration, addrs []string, args ...string) {
	t.Helper()
	p := f.start(t, addrs, func(line string) { t.Log(line) }, args...)
	select {
	case <-p.exited:
	case <-time.After(limit):
		t.Fatalf("%s did not finish", p.name)
	}
	if p.exitErr != nil {
		t.Fatalf("%s failed: %v", p.name, p.exitErr)
	}
	if p.logged() != "" {
		t.Fatalf("%s logged errors", p.name)
	}
}

// A client is a program that answers requests, one at a time.
type client struct {
	*program
	replies chan string
}

func (f framework) startClient(t *testing.T, addrs []string) client {
	replies := make(chan string, 1)
	onLine := func(line string) {
		select {
		case replies <- line:
		case <-t.Context().Done():
		}
	}
	return client{f.start(t, addrs, onLine, "client"), replies}
}

// errNoReply means that a client has crashed or hung. Any other error is one that its framework raised.
var errNoReply = errors.New("no reply")

func (c client) call(request, id string) (string, error) {
	if _, err := fmt.Fprintln(c.stdin, request, id); err != nil {
		return "", fmt.Errorf("%s %s: %w: %w", request, id, errNoReply, err)
	}
	select {
	case reply := <-c.replies:
		if value, ok := strings.CutPrefix(reply, "ok"); ok {
			return strings.TrimSpace(value), nil
		}
		return "", fmt.Errorf("%s %s: %s", request, id, reply)
	case <-c.exited:
		return "", fmt.Errorf("%s %s: %w, as %s has exited: %w", request, id, errNoReply, c.name, c.exitErr)
	case <-time.After(timeout):
		return "", fmt.Errorf("%s %s: %w from %s", request, id, errNoReply, c.name)
	}
}
