package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/server/acl"
)

const (
	errNoAuth    command.Error = "NOAUTH Authentication required."
	errWrongPass command.Error = "WRONGPASS invalid username-password pair or user is disabled."
)

// Credentials say how clients prove who they are, and how the node does.
type Credentials struct {
	// Password is the default user's, and Users is text in Redis's ACL syntax. With
	// neither, clients need not log in.
	Password, Users string
	// Certificate is nil for no TLS.
	Certificate *tls.Certificate
}

// An accessControl holds the users and the certificate that are in force. They can be replaced
// while clients are connected.
type accessControl struct {
	commands *command.Table
	// exposed is set if other machines can reach one of the server's ports.
	exposed bool
	current atomic.Pointer[parsedCredentials]
}

type parsedCredentials struct {
	users acl.Users
	// usersDigest is kept because every probe by another node asks for it.
	usersDigest string
	certificate *tls.Certificate
}

// load puts new credentials in force. After an error the old ones stay.
func (a *accessControl) load(c Credentials) error {
	users, err := acl.Parse(c.Users, c.Password, a.commands)
	if err != nil {
		return fmt.Errorf("--users-file: %w", err)
	}
	if a.exposed && !users.AllNeedPassword() {
		return errors.New("this node is open to other machines, so every user needs a password")
	}
	a.current.Store(&parsedCredentials{users: users, usersDigest: users.Digest(), certificate: c.Certificate})
	return nil
}

func (a *accessControl) users() acl.Users { return a.current.Load().users }

func (a *accessControl) usersDigest() string { return a.current.Load().usersDigest }

func (a *accessControl) hasUser(name string) bool { return a.users()[name] != nil }

// tlsConfig returns nil if clients connect without TLS. Each handshake uses the certificate that
// is in force at the time.
func (a *accessControl) tlsConfig() *tls.Config {
	if a.current.Load().certificate == nil {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return a.current.Load().certificate, nil
		},
	}
}

// A login is the user that one connection acts as. Only the connection's goroutine changes it,
// and any goroutine may read it.
type login struct {
	access *accessControl
	// user is nil until the client has logged in.
	user atomic.Pointer[acl.User]
}

func newLogin(access *accessControl) *login {
	l := &login{access: access}
	l.reset()
	return l
}

// reset logs the client out. It then acts as the default user, if that needs no password.
func (l *login) reset() { l.switchTo(l.access.users().Anonymous()) }

// switchTo makes u the connection's user, and reports whether the client is now logged in. It
// stores u before it checks that u is still in force. So a concurrent reload either sees u and
// closes the connection, or is seen here.
func (l *login) switchTo(u *acl.User) bool {
	l.user.Store(u)
	if l.isRevoked() {
		l.user.Store(nil)
	}
	return l.isLoggedIn()
}

func (l *login) authenticate(name, password []byte) error {
	u := l.access.users().Login(string(name), password)
	if u == nil {
		return errWrongPass
	}
	if !l.switchTo(u) {
		return errWrongPass
	}
	return nil
}

func (l *login) isLoggedIn() bool { return l.user.Load() != nil }

// isRevoked reports whether the user has been changed or removed since the client logged in.
func (l *login) isRevoked() bool {
	u := l.user.Load()
	return u != nil && !l.access.users().HasUnchanged(u)
}

func (l *login) userName() string {
	if u := l.user.Load(); u != nil {
		return u.Name
	}
	return acl.Default
}

// authorize returns the reply to a command that the client may not send, or nil.
func (l *login) authorize(spec *command.Spec, args [][]byte) error {
	if u := l.user.Load(); u != nil {
		return u.Check(spec, args)
	}
	if !spec.Is(command.NoAuth) {
		return errNoAuth
	}
	return nil
}

// restrictKeys returns a command in the form in which it goes to the cluster. Some commands change
// keys that they find in the state and not in their arguments, so authorize cannot check those.
// Such a command is wrapped with the patterns that the user may write, for the state machine to
// enforce. A script is wrapped with all of the user's rights.
func (l *login) restrictKeys(spec *command.Spec, args [][]byte) [][]byte {
	if spec.Is(command.RunsScript) {
		if rights := l.user.Load().EncodedRights(); rights != nil {
			return fsm.As(rights, args)
		}
	}
	if !spec.Is(command.TouchesUnnamedKeys) {
		return args
	}
	patterns, all := l.user.Load().WritablePatterns()
	if all {
		return args
	}
	return fsm.Within(patterns, args)
}
