package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"quorill/server/socket"
)

const tlsHandshakeTimeout = 10 * time.Second

// A clientSocket is the network connection to one client, and its lifetime. Any goroutine may use it.
type clientSocket struct {
	// conn is tcp itself, or TLS on top of it.
	conn     net.Conn
	tcp      *socket.TCP
	liveness socket.Liveness
	// ctx ends when the connection is closed, or the server begins to shut down.
	ctx    context.Context
	cancel context.CancelFunc
}

// newClientSocket wraps a new connection. tlsConfig is nil for no TLS.
func newClientSocket(ctx context.Context, tcp *net.TCPConn, tlsConfig *tls.Config) *clientSocket {
	s := &clientSocket{tcp: socket.NewTCP(tcp), liveness: socket.NewLiveness(tcp)}
	s.conn = s.tcp
	if tlsConfig != nil {
		s.conn = tlsConn{tls.Server(s.tcp, tlsConfig)}
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// close ends the connection at once, without sending the replies that are waiting.
func (s *clientSocket) close() {
	s.cancel()
	_ = s.conn.Close()
}

// isConnected reports whether the client can still be sent a reply. It asks the kernel, and does
// not block.
func (s *clientSocket) isConnected() bool { return s.ctx.Err() == nil && s.liveness.IsOpen() }

func (s *clientSocket) remoteAddr() string { return s.conn.RemoteAddr().String() }

func (s *clientSocket) localAddr() string { return s.conn.LocalAddr().String() }

// handshake performs the TLS handshake, if the port needs one.
func (s *clientSocket) handshake() error {
	secured, usesTLS := s.conn.(tlsConn)
	if !usesTLS {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, tlsHandshakeTimeout)
	defer cancel()
	err := secured.HandshakeContext(ctx)
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		refusePlaintext(notTLS.Conn)
	}
	return err
}

// refusePlaintext tells a client that it must use TLS. It answers the first few requests, because
// client libraries ignore an error in reply to their HELLO.
func refusePlaintext(tcp net.Conn) {
	const requestsAnswered = 4
	_ = tcp.SetDeadline(time.Now().Add(time.Second)) // a closed connection fails the Write too
	for range requestsAnswered {
		if _, err := tcp.Write([]byte("-ERR this port needs TLS\r\n")); err != nil {
			return
		}
		if _, err := tcp.Read(make([]byte, 4<<10)); err != nil {
			return
		}
	}
}

// A tlsConn closes without sending TLS's close_notify alert, which can wait for seconds on a
// stalled client.
type tlsConn struct{ *tls.Conn }

func (c tlsConn) Close() error { return c.NetConn().Close() }
