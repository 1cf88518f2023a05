package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"quorill/cluster/peer"
	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/server/acl"
)

const handshakeTimeout = 10 * time.Second

// Credentials say how clients prove who they are, and how the node does.
type Credentials struct {
	// Password is the default user's, and Users is text in Redis's ACL syntax. With
	// neither, clients need not log in.
	Password, Users string
	// Certificate is nil for no TLS.
	Certificate *tls.Certificate
}

type access struct {
	users       acl.Users
	certificate *tls.Certificate
}

func (s *Server) parseAccess(c Credentials) (*access, error) {
	users, err := acl.Parse(c.Users, c.Password, s.commands.Table)
	if err != nil {
		return nil, fmt.Errorf("--users-file: %w", err)
	}
	return &access{users, c.Certificate}, nil
}

// Reload puts new credentials in force, or else keeps the old ones. It closes the
// connections of each user that has changed.
func (s *Server) Reload(c Credentials) error {
	a, err := s.parseAccess(c)
	if err != nil {
		return err
	} else if s.exposed && !a.users.AllNeedPassword() {
		return errors.New("this node is open to other machines, so every user needs a password")
	}
	s.access.Store(a)
	for _, client := range s.clients() {
		if u := client.user.Load(); u != nil && !a.users.HasUnchanged(u) {
			client.kill()
		}
	}
	return nil
}

func (s *Server) users() acl.Users { return s.access.Load().users }

// tlsConfig returns nil if clients connect without TLS.
func (s *Server) tlsConfig() *tls.Config {
	if s.access.Load().certificate == nil {
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return s.access.Load().certificate, nil
	}}
}

// A securedConn closes without TLS's farewell, which can wait for seconds on a stalled client.
type securedConn struct{ *tls.Conn }

func (c securedConn) Close() error { return c.NetConn().Close() }

func (s *Server) secure(tcp net.Conn) net.Conn {
	if s.tls == nil {
		return tcp
	}
	return securedConn{tls.Server(tcp, s.tls)}
}

// shakeHands reports whether the connection can be used.
func (c *conn) shakeHands() bool {
	secured, needed := c.socket.(securedConn)
	if !needed {
		return true
	}
	ctx, cancel := context.WithTimeout(c.ctx, handshakeTimeout)
	defer cancel()
	err := secured.HandshakeContext(ctx)
	if plain, is := errors.AsType[tls.RecordHeaderError](err); is && plain.Conn != nil {
		refusePlain(plain.Conn)
	}
	return err == nil
}

// refusePlain answers a few times, since client libraries ignore an error to their HELLO.
func refusePlain(tcp net.Conn) {
	_ = tcp.SetDeadline(time.Now().Add(time.Second)) // a closed connection fails the Write too
	var err error
	for i := 0; i < 4 && err == nil; i++ {
		if _, err = tcp.Write([]byte("-ERR this port needs TLS\r\n")); err == nil {
			_, err = tcp.Read(make([]byte, 4<<10))
		}
	}
}

// become reports whether u is still in force. A Reload sees either the new user, or is seen here.
func (c *conn) become(u *acl.User) bool {
	if c.user.Store(u); u != nil && !c.server.users().HasUnchanged(u) {
		c.user.Store(nil)
	}
	return c.user.Load() != nil
}

func (c *conn) authenticate(name, password []byte) error {
	if u := c.server.users().Login(string(name), password); u == nil || !c.become(u) {
		return command.Error("WRONGPASS invalid username-password pair or user is disabled.")
	}
	return nil
}

func (c *conn) userName() string {
	if u := c.user.Load(); u != nil {
		return u.Name
	}
	return acl.Default
}

func (c *conn) whoAmI([][]byte) error {
	c.out.String(c.userName())
	return nil
}

// confine has a command that finds its keys in the state keep to those of the user.
func (c *conn) confine(spec *command.Spec, args [][]byte) [][]byte {
	if spec.Is(command.Reaching) {
		if patterns, all := c.user.Load().KeyPatterns(); !all {
			return fsm.Within(patterns, args)
		}
	}
	return args
}

// listen binds a port for clients, which off loopback must ask for a password.
func (s *Server) listen(flag, addr string) (*net.TCPListener, error) {
	listener, err := peer.ListenTCP(addr, s.users().AllNeedPassword())
	if errors.Is(err, peer.ErrExposed) {
		return nil, fmt.Errorf("%s %s is open to other machines, so it needs a password: pass --password-file, or --users-file with no `nopass` user, or listen on 127.0.0.1", flag, addr)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen for clients (%s): %w", flag, err)
	}
	s.exposed = s.exposed || !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	return listener, nil
}
