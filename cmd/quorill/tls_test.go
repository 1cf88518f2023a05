package main

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"quorill/internal/ports"
)

// newCertificate returns one that vouches for itself, for 127.0.0.1, and its key.
func newCertificate(t *testing.T) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	signed, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

func TestTLSAndUsersAreReloadedAtAHangup(t *testing.T) {
	t.Parallel()
	port := reservePort(t, 1, 2)
	first, key := newCertificate(t)
	addr, certFile, keyFile, usersFile := ports.Addr(port), writeFile(t, first), writeFile(t, key), writeFile(t, "user ops on >sesame ~* +@all\r\n")
	p := start(t, "serve", "--listen", addr, "--http", ports.Addr(port+1), "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--users-file", usersFile, "--log-level", "debug",
		"--sentinel-listen", ports.Addr(port+2))
	p.await("new leader", 1)
	as := func(user, authority string, args ...string) []string {
		return append(args, "--addr", addr, "--user", user, "--password-file", writeFile(t, "sesame"), "--tls-ca-file", writeFile(t, authority))
	}
	run(t, false, "needs TLS", "status", "--addr", addr)
	run(t, false, "--tls-ca-file", "status", "--addr", addr, "--tls")
	run(t, true, "messages a second", as("ops", first, "bench", "latency", "--duration", "200ms", "--connections", "2")...)

	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AppendCertsFromPEM([]byte(first))
	c := redis.NewClient(&redis.Options{Addr: addr, Username: "ops", Password: "sesame", TLSConfig: trusted, MaxRetries: -1})
	defer func() { _ = c.Close() }()
	must(t, c.Set(t.Context(), "k", strings.Repeat("v", 3<<20), 0).Err())
	viaSentinel := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: "quorill", SentinelAddrs: []string{ports.Addr(port + 2)}, TLSConfig: trusted,
		Username: "ops", Password: "sesame", SentinelUsername: "ops", SentinelPassword: "sesame",
	})
	status, err := viaSentinel.Do(t.Context(), "Q.STATUS").Text()
	must(t, errors.Join(err, viaSentinel.Close()))
	if link := "https://" + ports.Addr(port+1) + "/"; !strings.Contains(status, link) {
		t.Errorf("the status does not link to %s: %s", link, status)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+ports.Addr(port+1)+"/healthz", nil)
	response, err := (&http.Transport{TLSClientConfig: trusted, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	must(t, response.Body.Close())

	second, key := newCertificate(t)
	must(t, os.WriteFile(certFile, []byte(second), 0o600))
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.await("the old users and certificate stay", 1)
	run(t, true, "healthy", as("ops", first, "status")...)
	must(t, os.WriteFile(keyFile, []byte(key), 0o600))
	must(t, os.WriteFile(usersFile, []byte("user ops on >sesame ~* +@all\nuser producer on >sesame ~jobs +xadd"), 0o600))
	must(t, p.Process.Signal(syscall.SIGHUP))
	p.await("reloaded", 1)
	run(t, true, "1 key in", as("ops", second, "backup", "--out", "file")...)
	run(t, false, "NOPERM", as("producer", second, "backup", "--out", "file")...)

	shown := c.Get(t.Context(), "k").Val()[3<<20-1:] + c.Info(t.Context(), "all").String() + c.ConfigGet(t.Context(), "*").String() + c.SlowLogGet(t.Context(), -1).String()
	must(t, p.Process.Signal(syscall.SIGTERM))
	must(t, p.Wait())
	if shown += p.output.String(); strings.Contains(shown, "sesame") || strings.Contains(shown, strings.Split(key, "\n")[1]) {
		t.Fatal("a secret was shown")
	}
}
