package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"quorill/server"
)

const (
	// maxSecretBytes keeps a password within the size of request that a client may send before it has logged in.
	maxSecretBytes = 4 << 10
	// minPeerSecretBytes makes the secret hard to guess. The nodes' TLS key is derived from it, and anyone who can
	// see the public half of that key could test guesses.
	minPeerSecretBytes = 16
	// maxTextBytes is room for thousands of users or certificates.
	maxTextBytes = 4 << 20
)

// readText returns the file that a flag names, as UTF-8, or "" if it names none.
func readText(flag, path string, maxBytes int) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	defer func() { _ = file.Close() }()
	// Some editors save UTF-16, or start the file with a byte order mark.
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(maxBytes)+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case len(text) > maxBytes:
		return "", fmt.Errorf("%s: %s is longer than %d bytes", flag, path, maxBytes)
	case len(bytes.TrimSpace(text)) == 0:
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	case slices.Contains(text, 0):
		return "", fmt.Errorf("%s: %s holds zero bytes: save it as UTF-8 text", flag, path)
	}
	return string(text), nil
}

// readAuthorities returns the certificate authorities in the file that a flag names. If it names none, the result is
// nil, which stands for the system's authorities.
func readAuthorities(flag, path string) (*x509.CertPool, error) {
	text, err := readText(flag, path, maxTextBytes)
	if text == "" {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s: %s holds no certificate in PEM form", flag, path)
	}
	return pool, nil
}

// credentialFiles has the paths of the files that control clients' access. They are read at the start, and again at
// each SIGHUP.
type credentialFiles struct{ password, users, certificate, key string }

func (f credentialFiles) read() (c server.Credentials, err error) {
	if (f.certificate == "") != (f.key == "") {
		return c, errors.New("--tls-cert-file and --tls-key-file go together")
	}
	var errs [4]error
	var certificate, key string
	c.Password, errs[0] = readSecret("--password-file", f.password, 1)
	c.Users, errs[1] = readText("--users-file", f.users, maxTextBytes)
	certificate, errs[2] = readText("--tls-cert-file", f.certificate, maxTextBytes)
	key, errs[3] = readText("--tls-key-file", f.key, maxTextBytes)
	if err := errors.Join(errs[:]...); err != nil || key == "" {
		return c, err
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	c.Certificate = &pair
	if err != nil {
		err = fmt.Errorf("--tls-cert-file and --tls-key-file: %w", err)
	}
	return c, err
}

// readSecret returns the one line of the file that a flag names, or "" if it names
// none. Blank lines, line ends and surrounding spaces are not part of it.
func readSecret(flag, path string, minBytes int) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := readText(flag, path, maxSecretBytes)
	if err != nil {
		return "", err
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) > 1 {
		return "", fmt.Errorf("%s: %s has %d lines, and should have one", flag, path, len(lines))
	}
	secret := strings.TrimSpace(lines[0])
	if len(secret) < minBytes {
		return "", fmt.Errorf("%s: %s holds fewer than %d characters: make one with `openssl rand -hex 32`",
			flag, path, minBytes)
	}
	return secret, nil
}
