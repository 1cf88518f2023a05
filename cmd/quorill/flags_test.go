package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

func TestMistakesAreNamed(t *testing.T) {
	t.Setenv("QUORILL_LISTEN", "127.0.0.1:0")
	for _, c := range []struct{ args, want string }{
		{"nonsense", `unknown command "nonsense"`},
		{"serve --colour", "unknown flag: --colour"},
		{"serve --listen 7001", `--listen: "7001" is not host:port`},
		{"serve --id a/b", "not a valid node name"},
		{"serve --peers n1", "is not name=host:port"},
		{"serve --peers n2=127.0.0.1:1", "has no n1"},
		{"serve --peers n1=127.0.0.1:1,n1=127.0.0.1:2", "listed twice"},
		{"serve --max-request-bytes 5", "--max-request-bytes must be from"},
		{"serve --max-request-bytes 1GiB", "--max-request-bytes must be from 64 KiB to 64 MiB"},
		{"serve --max-request-bytes 1,5MiB", "or a size such as"},
		{"serve --listen 0.0.0.0:0", "needs a password"},
		{"serve --peer-listen 0.0.0.0:0", "needs a secret"},
		{"serve --password-file missing", "--password-file: open missing"},
		{"serve --secret-file " + writeFile(t, "short"), "fewer than 16 characters"},
		{"serve --dir " + filepath.Dir(writeFile(t, "notes")), "is not empty"},
		{"serve --dir " + writeFile(t, "notes"), "not a directory"},
		{"serve --password-file=", "--password-file is empty"},
		{"serve --peers n1=127.0.0.1:0", "port 0"},
		{"serve --advertise 0.0.0.0:6379", "not a host:port that a client could dial"},
		{"serve --advertise example", "not a host:port that a client could dial"},
		{"serve --sentinel-listen 26379", `--sentinel-listen: "26379" is not host:port`},
		{"serve --sentinel-listen 0.0.0.0:0", "--sentinel-listen 0.0.0.0:0 is open to other machines, so it needs a password"},
		{"serve --sentinel-advertise example:26379", "--sentinel-advertise needs --sentinel-listen"},
		{"serve --sentinel-listen 127.0.0.1:0 --sentinel-advertise :26379", "not a host:port that a client could dial"},
		{"serve --master-name a,b", "--master-name"},
		{"serve --http 0.0.0.0:0", "needs a password"},
		{"serve --console-url http://example/", "--console-url needs --http"},
		{"serve --http 127.0.0.1:0 --console-url example:6381", "--console-url must be like"},
		{"serve --http 127.0.0.1:0 --console-url http://user:password@example/", "--console-url must be like"},
		{"serve --tls-key-file key", "go together"},
		{"serve --users-file " + writeFile(t, "user a on %X~*"), "line 1: word 4"},
		{"serve --listen 0.0.0.0:0 --users-file " + writeFile(t, "user a on nopass"), "needs a password"},
		{"member add n4", "write NAME=HOST:PORT"},
		{"member add n4=7004", "is not host:port"},
		{"backup --out " + writeFile(t, "notes"), "is not a backup"},
		{"restore --from " + writeFile(t, "notes"), "not a Quorill backup"},
		{"restore --from -", "save it to a file"},
		{"status --addr=", "--addr is empty"},
		{"status --addr 127.0.0.1:1,7002", `--addr: "7002" is not host:port`},
		{"recover --dir missing", "not a node's data directory"},
		{"import --from http://:secret@127.0.0.1:1", "--from must be"},
		{"dev --port 70000", "--port must be from"},
	} {
		run(t, false, c.want, strings.Fields(c.args)...)
	}
	t.Setenv("QUORILL_MAX_REQUEST_BYTES", "many")
	run(t, false, "QUORILL_MAX_REQUEST_BYTES", "serve")
	version := run(t, true, "behaviour version", "version")
	run(t, true, version, "--version")
}

func TestOneNodeWithAPassword(t *testing.T) {
	dir, addr, passwordFile := t.TempDir(), ports.Addr(reservePort(t)), writeFile(t, "open sesame\r\n")
	args := []string{"serve", "--dir", dir, "--listen", addr, "--password-file", passwordFile}
	p := start(t, args...)
	p.await("msg=serving", 1)
	c := redis.NewClient(&redis.Options{Addr: addr, Password: "open sesame"})
	defer func() { _ = c.Close() }()
	must(t, c.XAdd(t.Context(), &redis.XAddArgs{Stream: "s", Values: []string{"f", "v"}}).Err())
	run(t, false, "wants its password", "status", "--addr", addr)
	run(t, true, "healthy majority", "status", "--addr", addr, "--password-file", passwordFile)
	run(t, false, "in use by another process", "serve", "--dir", dir, "--listen", "127.0.0.1:0")
	run(t, false, "address already in use", "serve", "--listen", addr)
	must(t, p.Process.Signal(syscall.SIGTERM))
	must(t, p.Wait())

	run(t, false, "belongs to node n1, not n2", "serve", "--dir", dir, "--listen", addr, "--id", "n2")
	start(t, append(args, "--advertise", "queue.example:7000", "--master-name", "jobs")...).await("msg=serving", 1)
	if got, err := c.Do(t.Context(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "jobs").StringSlice(); fmt.Sprint(got) != "[queue.example 7000]" {
		t.Errorf("got %v and %v", got, err)
	}
	if length, err := c.XLen(t.Context(), "s").Result(); length != 1 {
		t.Fatalf("got %d and %v after a restart", length, err)
	}
}

func TestFlagsTakeSizes(t *testing.T) {
	t.Parallel()
	addr := ports.Addr(reservePort(t))
	start(t, "serve", "--listen", addr, "--max-request-bytes", "96KiB").await("new leader", 1)
	c := connect(t, redis.Options{Addr: addr})
	must(t, c.Set(t.Context(), "k", strings.Repeat("v", 95<<10), 0).Err())
	if err := c.Set(t.Context(), "k", strings.Repeat("v", 97<<10), 0).Err(); err == nil {
		t.Error("a request of 97 KiB was accepted")
	}
	run(t, true, "4096 bytes", "bench", "--addr", addr, "--payload-bytes", "4KiB", "--duration", "100ms", "--connections", "1")
}
