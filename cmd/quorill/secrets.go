package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// A password must fit in the request that a stranger may send.
	maxSecretBytes = 4 << 10
	// The peers' key is derived from the secret, and its public half can be seen.
	minPeerSecretBytes = 16
)

// readSecret returns the one line of the file that a flag names, or "" if it names
// none. Blank lines, line ends and surrounding spaces are not part of it.
func readSecret(flag, path string, minBytes int) (string, error) {
	if path == "" {
		return "", nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSecretBytes+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", flag, err)
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	switch {
	case len(text) > maxSecretBytes:
		return "", fmt.Errorf("%s: %s is longer than %d bytes", flag, path, maxSecretBytes)
	case len(lines) == 0:
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	case len(lines) > 1:
		return "", fmt.Errorf("%s: %s has %d lines, and should have one", flag, path, len(lines))
	case strings.ContainsRune(lines[0], 0):
		return "", fmt.Errorf("%s: %s holds zero bytes: save it as UTF-8 text", flag, path)
	}
	secret := strings.TrimSpace(lines[0])
	if len(secret) < minBytes {
		return "", fmt.Errorf("%s: %s holds fewer than %d characters: make one with `openssl rand -hex 32`", flag, path, minBytes)
	}
	return secret, nil
}
