package peer

import (
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"math/big"
)

// Anyone who connects sees the public key, so guessing a secret is made costly.
const keyIterations = 100_000

const (
	errWrongSecret Refusal = "the two nodes have different secrets: give every node the same --secret-file"
	errNotPeerPort Refusal = "that port is not for peers, and may be for clients or HTTP: " +
		"give the address that the node has in its own --peers"
)

// tlsConfig derives one key pair from the secret. Each end proves that it has
// the private key. No name or date is checked, so a wrong clock does no harm.
func tlsConfig(secret string) (*tls.Config, error) {
	iterations := keyIterations
	if secret == "" {
		iterations = 1 // only on loopback, and nothing to guess
	}
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("quorill peer key 1"), iterations, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := ed25519.PublicKey(key[ed25519.SeedSize:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, // VerifyConnection takes the place of a chain of trust
		VerifyConnection:            func(s tls.ConnectionState) error { return checkCertificate(s.PeerCertificates, public) },
	}, nil
}

// checkCertificate accepts the other end only if it has the key that this node derived from its secret.
func checkCertificate(chain []*x509.Certificate, public ed25519.PublicKey) error {
	switch {
	case len(chain) == 0:
		return errNotPeerPort
	case public.Equal(chain[0].PublicKey):
		return nil
	case chain[0].NotAfter.IsZero():
		// A node's certificate has no dates, whatever its secret. One that is issued for clients always has.
		return errWrongSecret
	default:
		return errNotPeerPort
	}
}
