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

const errWrongSecret Refusal = "the two nodes have different secrets: give every node the same --secret-file"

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
		VerifyConnection: func(s tls.ConnectionState) error {
			if len(s.PeerCertificates) == 0 || !public.Equal(s.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}, nil
}
