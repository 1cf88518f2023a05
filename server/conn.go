package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
	"quorill/fsm/resp"
	"quorill/server/request"
	"quorill/server/socket"
)

const errNoAuth command.Error = "NOAUTH Authentication required."

// A conn is one client. One goroutine runs its commands, in the order sent.
type conn struct {
	server *Server
	id     int64
	socket net.Conn
	opened time.Time
	ctx    context.Context
	cancel context.CancelFunc

	in      *socket.Input
	scanner request.Scanner
	args    [][]byte
	output  *socket.Output
	out     *resp.Writer

	run run
	// lastWrite is the log index of the client's last write, for WAIT.
	lastWrite     uint64
	authenticated bool
	// closing ends the connection once the replies so far are sent.
	closing bool
	// failedAt is when a command got no outcome. No later one may be applied.
	failedAt time.Time

	// Other clients read these, through CLIENT.
	lastCommand atomic.Pointer[command.Spec]
	lastInput   atomic.Int64
	mu          sync.Mutex
	session     session
	block       *block
}

// A session is what a client has chosen. Only its own goroutine changes it.
type session struct {
	db                    int
	protocol              resp.Protocol
	name, libName, libVer string
}

func newConn(s *Server, id int64, tcp net.Conn) *conn {
	c := &conn{server: s, id: id, socket: tcp, opened: time.Now(), session: session{protocol: resp.RESP2}}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.in = socket.NewInput(c.ctx, tcp, s.inputBudget)
	c.output = socket.NewOutput(tcp, s.outputBudget, s.config.StallTimeout)
	c.out = resp.NewStream(resp.RESP2, c.output)
	c.authenticated = s.config.Password == ""
	c.lastInput.Store(c.opened.UnixNano())
	return c
}

func (c *conn) change(change func(*session)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.session)
	c.out.Protocol = c.session.protocol
}

func (c *conn) kill() {
	c.cancel()
	_ = c.socket.Close()
}

func (c *conn) serve() {
	defer c.server.forget(c)
	defer c.kill()
	for c.runBuffered(); !c.closing && c.out.Flush() == nil && c.fill(); {
		c.runBuffered()
	}
	c.in.Release()
	_ = c.out.Flush() // if it fails, nobody is left to tell
	c.output.Wait()
	if c.ctx.Err() != nil {
		c.in.Linger(drainLingerTime)
	} else {
		defer context.AfterFunc(c.ctx, c.kill)()
		c.in.Linger(lingerTime)
	}
}

func (c *conn) fill() bool {
	var patience time.Duration
	if !c.failedAt.IsZero() {
		if patience = refusalSilence; time.Since(c.failedAt) > refusalTime {
			return false
		}
	}
	err := c.in.Fill(c.server.config.MaxRequestBytes, patience)
	c.lastInput.Store(time.Now().UnixNano())
	return err == nil
}

func (c *conn) requestLimit() request.Limit {
	if !c.authenticated {
		return request.Limit{Bytes: maxRequestBytesBeforeAuth, Name: "the limit before AUTH"}
	}
	return request.Limit{Bytes: c.server.config.MaxRequestBytes, Name: "--max-request-bytes"}
}

// runBuffered runs every whole command that has been read.
func (c *conn) runBuffered() {
	for !c.closing && !c.out.Failed() {
		buffered := c.in.Buffered()
		n, err := c.scanner.Scan(buffered, c.requestLimit())
		if n > 0 {
			c.in.Use(n)
			c.args, err = request.Parse(buffered[:n], c.args)
		}
		if err != nil {
			c.refuseInput(err)
		}
		if err != nil || n == 0 {
			break
		} else if len(c.args) > 0 {
			c.dispatch(c.args)
		}
	}
	c.submit()
	c.dropArgs()
}

// dropArgs lets go of the input buffer, which the arguments point into.
func (c *conn) dropArgs() {
	if clear(c.args[:cap(c.args)]); cap(c.args) > 256 {
		c.args = nil
	}
}

func (c *conn) refuseInput(err error) {
	if c.submit(); errors.Is(err, request.ErrHTTP) {
		c.server.config.Log.Warn("closed a connection that spoke HTTP", "client", c.socket.RemoteAddr())
	} else if !c.closing {
		c.out.Error(err.Error())
	}
	c.closing = true
}

func (c *conn) dispatch(args [][]byte) {
	c.server.commandsRun.Add(1)
	c.output.Hoard = c.in.Pipelining()
	spec, err := c.server.commands.Resolve(args)
	if err == nil && !c.authenticated && !spec.Is(command.NoAuth) {
		err = errNoAuth
	}
	replicated := err == nil && spec.Run != nil
	if !replicated || !c.run.takes(spec) {
		c.submit()
	}
	if err == nil {
		c.lastCommand.Store(spec)
	}
	switch {
	case c.closing:
		return
	case !c.failedAt.IsZero():
		err = forward.ErrClusterDown
	case replicated && mayBlock(spec, args):
		err = c.submitBlocking(spec, args)
	case replicated:
		c.run.add(spec, args, c.session)
	case err == nil:
		err = c.server.commands.handlers[spec](c, args)
	}
	if err != nil {
		c.out.Error(err.Error())
	}
}
