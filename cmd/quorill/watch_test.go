package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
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

func TestWatchingInABrowser(t *testing.T) {
	browser, d := lookPath(t, "chromium"), startDevWith(t, "sesame")
	follower := (d.leader() + 1) % devNodes
	d.await("Open the console http://127.0.0.1:", 1)
	script := exec.CommandContext(t.Context(), filepath.Join(*clientTools, "node"), "console.mjs", browser, fmt.Sprint(d.port+follower),
		fmt.Sprint(d.port+devHTTPOffset+follower), d.info(d.leader(), "Server", "process_id"), *screenshots)
	script.Dir, script.Env, script.Stdout, script.Stderr = driversDir, append(os.Environ(), "PASSWORD=sesame"), t.Output(), t.Output()
	must(t, script.Run())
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
