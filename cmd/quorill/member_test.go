package main

import (
	"testing"

	"quorill/internal/ports"
)

func TestMemberAddSaysWhatIsWrongWithAnAddress(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 4)
	f.nodes[0] = start(t, "serve", "--listen", f.addr(0), "--peers", f.peer(0), "--peer-listen", ports.Addr(f.ports[0]+1))
	certificate, key := newCertificate(t)
	tlsHTTP, plainHTTP := ports.Addr(reservePort(t)), ports.Addr(reservePort(t))
	start(t, "serve", "--id", "n2", "--listen", f.addr(1), "--http", tlsHTTP, "--peers", f.peer(1)+","+f.peer(3),
		"--secret-file", writeFile(t, "quite another secret"),
		"--tls-cert-file", writeFile(t, certificate), "--tls-key-file", writeFile(t, key)).await("msg=serving", 1)
	start(t, "serve", "--id", "n3", "--listen", f.addr(2), "--http", plainHTTP, "--peers", f.peer(2)+","+f.peer(3)).
		await("msg=serving", 1)
	f.nodes[0].await("new leader", 1)

	for newcomer, want := range map[string]string{
		"n2=" + f.addr(1): "that port is not for peers",
		"n2=" + tlsHTTP:   "that port is not for peers",
		"n3=" + f.addr(2): "that port is not for peers",
		"n3=" + plainHTTP: "that port is not for peers",
		f.peer(1):         "different secrets",
		f.peer(3):         "n4 refuses connections at",
	} {
		run(t, false, want, "member", "add", newcomer, "--timeout", "0", "--addr", f.addr(0))
	}
}
