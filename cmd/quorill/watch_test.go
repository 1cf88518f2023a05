package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the console")

// lookPath finds a program that `make test-watching` needs.
func lookPath(t *testing.T, name string) string {
	if *clientTools == "" {
		t.Skip("needs Node, Chromium and the exporter: run `make test-watching`")
	}
	path, err := exec.LookPath(name)
	must(t, err)
	return path
}

// A browserSetup is what testdata/clients/console/harness.mjs is told.
type browserSetup struct {
	BrowserPath string        `json:"browserPath"`
	Nodes       []browserNode `json:"nodes"`
	User        string        `json:"user"`
	Password    string        `json:"password"`
	Pictures    string        `json:"pictures"`
}

type browserNode struct {
	Port int    `json:"port"`
	URL  string `json:"url"`
	PID  int    `json:"pid"`
}

func (setup browserSetup) run(t *testing.T, scriptName string) {
	setup.Pictures = *screenshots
	encoded, err := json.Marshal(setup)
	must(t, err)
	script := exec.CommandContext(t.Context(), filepath.Join(*clientTools, "node"), "--test-reporter=spec", "console/"+scriptName+".mjs")
	script.Dir = driversDir
	script.Env = append(os.Environ(), "CONSOLE_TEST="+string(encoded))
	script.Stdout = t.Output()
	script.Stderr = script.Stdout
	must(t, script.Run())
}

func TestWatchingInABrowser(t *testing.T) {
	setup := browserSetup{BrowserPath: lookPath(t, "chromium"), User: "default", Password: "sesame"}
	d := startDevWith(t, setup.Password)
	d.await("Open the console http://127.0.0.1:", 1)
	leader := d.leader()
	for i := range devNodes {
		node := (leader + 1 + i) % devNodes
		pid, err := strconv.Atoi(d.info(node, "Server", "process_id"))
		must(t, err)
		setup.Nodes = append(setup.Nodes, browserNode{Port: d.port + node, URL: "http://" + ports.Addr(d.port+devHTTPOffset+node), PID: pid})
	}
	// The last one kills a node.
	for _, name := range []string{"figures", "reading", "actions", "failures"} {
		t.Run(name, func(t *testing.T) { setup.run(t, name) })
	}
}

func TestWatchingAsTheUsersOfTheManual(t *testing.T) {
	setup := browserSetup{BrowserPath: lookPath(t, "chromium"), User: "ops", Password: "ops"}
	manual, err := os.ReadFile("../../docs/security.md")
	must(t, err)
	var users strings.Builder
	for _, match := range regexp.MustCompile(`(?m)^user (\w+) +on #HASH (.*)$`).FindAllStringSubmatch(string(manual), -1) {
		fmt.Fprintf(&users, "user %[1]s on >%[1]s %[2]s\n", match[1], match[2])
	}
	port := reservePort(t, 1)
	node := start(t, "serve", "--dir", t.TempDir(), "--listen", ports.Addr(port), "--http", ports.Addr(port+1),
		"--users-file", writeFile(t, users.String()))
	node.await("new leader", 1)
	setup.Nodes = []browserNode{{Port: port, URL: "http://" + ports.Addr(port+1), PID: node.Process.Pid}}
	setup.run(t, "users")
	node.await("user=oncall port=http", 2)
	node.await(`command="Q.POLICY jobs workers PAUSED ON"`, 1)
}

func TestWatchingWithTheRedisExporter(t *testing.T) {
	program, d, listen := lookPath(t, "prometheus-redis-exporter"), startDevWith(t, "sesame"), ports.Addr(reservePort(t))
	connect(t, redis.Options{Addr: d.addr(0), Password: "sesame"}).do("XGROUP CREATE jobs g 0 MKSTREAM", "XADD jobs 1 f v", "XADD jobs 2 f v",
		"XREADGROUP GROUP g w COUNT 1 STREAMS jobs >", "RPUSH list a b c")
	exporter := &process{t: t, Cmd: exec.CommandContext(t.Context(), program, "-redis.addr", d.addr(1), "-redis.password", "sesame",
		"-web.listen-address", listen, "-check-streams", "db0=job*", "-check-keys", "db0=list", "-include-config-metrics", "-export-client-list")}
	exporter.Stdout, exporter.Stderr = exporter, exporter
	must(t, exporter.Start())
	t.Cleanup(func() { _ = exporter.Wait() })
	var metrics []byte
	eventually(t, "the exporter answers", func() bool {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listen+"/metrics", nil)
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			metrics, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		return err == nil
	})
	for _, want := range []string{"redis_up 1", `redis_stream_length{db="db0",stream="jobs"} 2`, `redis_stream_group_messages_pending{db="db0",group="g",stream="jobs"} 1`,
		`redis_stream_group_consumer_messages_pending{consumer="w",db="db0",group="g",stream="jobs"} 1`, `redis_key_size{db="db0",key="list"} 3`,
		`redis_db_keys{db="db0"} 2`, "redis_slowlog_length ", `redis_exporter_last_scrape_error{err=""} 0`} {
		if !strings.Contains(string(metrics), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	exporter.mu.Lock()
	defer exporter.mu.Unlock()
	if said := exporter.output.String(); strings.Contains(said, "level=error") {
		t.Error(said)
	}
}
