package server

import (
	"context"
	"errors"
	"net"
	"time"

	"quorill/cluster/forward"
	"quorill/fsm/command"
	"quorill/server/admin"
	"quorill/server/request"
)

// A conn is one client. It reads the client's commands, and hands each to the part that runs it.
// The package comment says what the parts are. None of them holds the conn. The only call back is
// runLocal, for the local commands in a transaction.
type conn struct {
	server *Server
	port   *port

	socket     *clientSocket
	login      *login
	requests   *requestReader
	replies    *replyWriter
	session    *session
	blocker    *blocker
	pipeline   *pipeline
	publisher  *publisher
	subscriber *subscriber
	transactor *transactor
	admin      *admin.Session
}

// newConn builds the parts of a connection, and gives each what it needs.
func newConn(s *Server, p *port, id int64, tcp *net.TCPConn) *conn {
	c := &conn{server: s, port: p}
	c.socket = newClientSocket(s.ctx, tcp, s.tls)
	c.login = newLogin(s.access)
	c.requests = newRequestReader(c.socket, c.login, s.budgets, s.config.MaxRequestBytes)
	c.replies = newReplyWriter(c.socket, s.budgets.output, s.config.StallTimeout)
	c.session = newSession(id, c.replies)
	c.blocker = &blocker{socket: c.socket, requests: c.requests, replies: c.replies, stats: s.stats}
	c.pipeline = &pipeline{
		executor:      s.backend.executor,
		behaviour:     s.backend.behaviour,
		failNode:      s.backend.failNode,
		blockedBudget: s.budgets.blocked,
		stats:         s.stats,
		socket:        c.socket,
		requests:      c.requests,
		replies:       c.replies,
		session:       c.session,
		blocker:       c.blocker,
		pending:       run{buffers: s.budgets.buffers},
	}
	c.publisher = &publisher{ctx: c.socket.ctx, backend: p.pubsub, pipeline: c.pipeline}
	c.subscriber = &subscriber{
		backend:    p.pubsub,
		goroutines: &s.goroutines,
		stats:      s.stats,
		log:        s.config.Log,
		socket:     c.socket,
		replies:    c.replies,
		pipeline:   c.pipeline,
	}
	c.transactor = &transactor{
		commands:  s.commands.Table,
		runLocal:  c.runLocal,
		budget:    s.budgets.transactions,
		maxBytes:  s.config.MaxRequestBytes,
		replies:   c.replies,
		session:   c.session,
		pipeline:  c.pipeline,
		publisher: c.publisher,
		watcher:   watcher{executor: s.backend.executor, pipeline: c.pipeline},
	}
	// EXEC swaps the writer while it runs local commands, but no admin command may be in a transaction.
	c.admin = admin.NewSession(&s.backend.admin, admin.Client{
		Ctx:            c.socket.ctx,
		Out:            c.replies.Writer,
		WatchForHangUp: c.requests.readAhead,
		StallTimeout:   s.config.StallTimeout,
		Goroutines:     &s.goroutines,
	})
	return c
}

// serve runs the client's commands until the connection ends.
func (c *conn) serve() {
	defer c.socket.close()
	if err := c.socket.handshake(); err != nil {
		return
	}
	c.replies.mu.Lock()
	c.replies.output.WhileStalled = c.requests.readAheadWhileStalled
	for {
		c.runBuffered()
		if c.replies.closing {
			break
		}
		if err := c.replies.Flush(); err != nil {
			break
		}
		if !c.readMore() {
			break
		}
	}
	c.finish()
	c.replies.mu.Unlock()
	c.linger()
}

// readMore waits for input, and reports whether the connection is to go on.
func (c *conn) readMore() bool {
	if c.requests.overflowed {
		return false
	}
	var timeout time.Duration
	if c.pipeline.hasFailed() {
		// The connection stays only to refuse the rest of a pipeline.
		if time.Since(c.pipeline.failedAt) > maxRefusalTime {
			return false
		}
		timeout = refusalIdleTimeout
	}
	var err error
	c.replies.whileUnlocked(func() { err = c.requests.fill(timeout) })
	c.session.lastInputUnixNanos.Store(time.Now().UnixNano())
	return err == nil
}

// runBuffered runs every whole command that has been read.
func (c *conn) runBuffered() {
	for !c.replies.closing && !c.replies.Failed() {
		args, err := c.requests.next()
		if err != nil {
			c.closeForProtocolError(err)
			break
		}
		if args == nil {
			break
		}
		if c.replies.mode == skipNextReply {
			c.dispatchWithoutReply(args)
		} else {
			c.dispatch(args)
		}
	}
	c.pipeline.submit()
	c.requests.releaseArgs()
}

// closeForProtocolError answers the commands that came before malformed input, and ends the connection.
func (c *conn) closeForProtocolError(err error) {
	if errors.Is(err, request.ErrHTTP) {
		c.pipeline.submit()
		if c.server.stats.httpLogLimit.allow() {
			c.server.config.Log.Warn("closed a connection that spoke HTTP", "client", c.socket.conn.RemoteAddr())
		}
	} else {
		c.pipeline.replyError(err)
	}
	c.replies.closing = true
}

// dispatchWithoutReply runs the command after CLIENT REPLY SKIP. It is submitted by itself, because
// the replies to a run come as one piece.
func (c *conn) dispatchWithoutReply(args [][]byte) {
	c.replies.setMode(skippingReply)
	c.dispatch(args)
	c.pipeline.submit()
	if c.replies.mode == skippingReply { // otherwise the command has chosen a mode
		c.replies.setMode(repliesOn)
	}
}

// dispatch runs one command, or adds it to the pipeline or to the open transaction.
func (c *conn) dispatch(args [][]byte) {
	c.server.stats.commandsReceived.Add(1)
	c.replies.output.Buffering = c.requests.input.Pipelining()
	spec, err := c.check(args)
	if err != nil || c.mustFollowEarlierReplies(spec, args) {
		c.pipeline.submit()
	}
	switch {
	case c.replies.closing:
		return
	case c.pipeline.hasFailed():
		err = forward.ErrClusterDown
	case err != nil:
		err = c.transactor.reject(args, err)
	default:
		err = c.route(spec, args)
	}
	if err != nil {
		c.pipeline.replyError(err)
	}
}

// check returns the command that args call, if the client may send it now.
func (c *conn) check(args [][]byte) (*command.Spec, error) {
	spec, err := c.port.commands.Resolve(args)
	if err != nil {
		return nil, err
	}
	err = c.login.authorize(spec, args)
	if spec.Is(command.Audited) {
		auditorOf(c).command(spec, args, err)
	}
	if err != nil {
		return nil, err
	}
	if c.subscriber.isListenOnly() && !spec.Is(command.WhileSubscribed) {
		return nil, command.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / "+
			"PING / QUIT / RESET are allowed in this context", spec.Name)
	}
	c.session.lastCommand.Store(spec)
	return spec, c.pipeline.requireBehaviour(spec.Since)
}

// mustFollowEarlierReplies reports whether the commands in the pipeline must be submitted and
// answered before this one is looked at.
func (c *conn) mustFollowEarlierReplies(spec *command.Spec, args [][]byte) bool {
	switch {
	case c.transactor.queues(spec), spec.Is(command.Pipelined):
		return false // these put their own replies in order
	case isLocal(spec):
		return true
	default:
		return !c.pipeline.accepts(spec, args)
	}
}

// route hands a command that has passed its checks to the part that runs it. An error is the reply.
func (c *conn) route(spec *command.Spec, args [][]byte) error {
	switch {
	case c.transactor.queues(spec):
		if err := c.transactor.enqueue(spec, c.login.restrictKeys(spec, args)); err != nil {
			return c.transactor.reject(args, err)
		}
		return nil
	case isLocal(spec):
		return c.runLocal(spec, args)
	case spec.MayBlock(args):
		return c.pipeline.submitBlocking(spec, args)
	default:
		c.pipeline.add(spec, c.login.restrictKeys(spec, args))
		return nil
	}
}

func (c *conn) runLocal(spec *command.Spec, args [][]byte) error {
	return c.port.commands.handlers[spec](c, args)
}

// finish writes the last replies, and releases what the connection holds.
func (c *conn) finish() {
	c.requests.input.Release()
	switch {
	case c.replies.closing:
	case c.requests.overflowed:
		c.refuseDiscardedCommands()
	default:
		c.subscriber.sendFinalMessages()
	}
	c.subscriber.end()
	c.transactor.reset()
	_ = c.replies.Flush() // if it fails, nobody is left to tell
}

// refuseDiscardedCommands answers each command that was discarded after an overflow. A client
// library then shows the error. If the connection merely closed, it would send the pipeline again.
func (c *conn) refuseDiscardedCommands() {
	c.replies.output.WhileStalled = nil
	for range c.requests.discardedCommands {
		if c.replies.Failed() {
			return
		}
		c.replies.Error(errOverflow.Error())
	}
}

// linger waits until the replies are sent, and gives the client time to receive them.
func (c *conn) linger() {
	c.replies.output.Wait()
	if c.socket.ctx.Err() != nil {
		c.requests.input.Linger(shutdownLingerTime)
		return
	}
	cancelClose := context.AfterFunc(c.socket.ctx, c.socket.close)
	defer cancelClose()
	c.requests.input.Linger(lingerTime)
}
