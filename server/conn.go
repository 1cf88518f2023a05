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
	"quorill/server/acl"
	"quorill/server/request"
	"quorill/server/socket"
)

const errNoAuth command.Error = "NOAUTH Authentication required."

// A conn is one client. One goroutine runs its commands, in the order sent.
type conn struct {
	server *Server
	id     int64
	socket net.Conn
	link   socket.Liveness
	opened time.Time
	ctx    context.Context
	cancel context.CancelFunc

	in      *socket.Input
	scanner request.Scanner
	args    [][]byte
	output  *socket.Output
	out     *resp.Writer
	// turn guards the output. The connection's goroutine holds it except while it waits,
	// which is when a subscriber's messages go out.
	turn sync.Mutex

	run run
	// These are nil unless in use.
	transaction *transaction
	watchlist   *watchlist
	backup      *backup
	// ranTransaction is whether the last write's reply was that of an EXEC that ran.
	ranTransaction bool
	asksSentinel   bool
	// lastWrite is the log index of the client's last write, for WAIT.
	lastWrite uint64
	// closing ends the connection once the replies so far are sent.
	closing bool
	// failedAt is when a command got no outcome. No later one may be applied.
	failedAt time.Time
	// overflowed is set once the client has sent too far ahead. The commands that had not
	// begun by then were discarded.
	overflowed, readingAhead bool
	discarded                int

	// Other clients read these, through CLIENT. user is nil until it has logged in.
	user         atomic.Pointer[acl.User]
	lastCommand  atomic.Pointer[command.Spec]
	lastInput    atomic.Int64
	subscription atomic.Pointer[subscription]
	mu           sync.Mutex
	session      session
	block        *block
}

// A session is what a client has chosen. Only its own goroutine changes it.
type session struct {
	db                    int
	protocol              resp.Protocol
	name, libName, libVer string
	inMulti               bool
}

func newConn(s *Server, id int64, tcp *net.TCPConn) *conn {
	c := &conn{server: s, id: id, socket: s.secure(tcp), link: socket.NewLiveness(tcp), opened: time.Now(), session: session{protocol: resp.RESP2}}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	c.in = socket.NewInput(c.ctx, c.socket, s.inputBudget, s.aheadBudget)
	c.output = socket.NewOutput(c.socket, s.outputBudget, s.config.StallTimeout)
	c.out = resp.NewStream(resp.RESP2, c.output)
	c.become(s.users().Anonymous())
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
	if !c.shakeHands() {
		return
	}
	c.turn.Lock()
	c.output.WhileStalled = c.readAheadOfReplies
	for c.runBuffered(); !c.closing && c.out.Flush() == nil && c.fill(); {
		c.runBuffered()
	}
	c.in.Release()
	if c.overflowed && !c.closing {
		c.refuseOverflow()
	} else if !c.closing {
		c.sendLastMessages()
	}
	c.endSubscription()
	c.discardAll()
	_ = c.out.Flush() // if it fails, nobody is left to tell
	c.turn.Unlock()
	c.output.Wait()
	if c.ctx.Err() != nil {
		c.in.Linger(drainLingerTime)
	} else {
		defer context.AfterFunc(c.ctx, c.kill)()
		c.in.Linger(lingerTime)
	}
}

// idly calls wait, which may be long and must not touch the output.
func (c *conn) idly(wait func()) {
	// Only this goroutine may start to read ahead.
	whileStalled := c.output.WhileStalled
	c.output.WhileStalled = nil
	c.turn.Unlock()
	wait()
	c.turn.Lock()
	c.output.WhileStalled = whileStalled
}

func (c *conn) fill() bool {
	if c.overflowed {
		return false
	}
	var patience time.Duration
	if !c.failedAt.IsZero() {
		if patience = refusalSilence; time.Since(c.failedAt) > refusalTime {
			return false
		}
	}
	var err error
	c.idly(func() { err = c.in.Fill(c.server.config.MaxRequestBytes, patience) })
	c.lastInput.Store(time.Now().UnixNano())
	return err == nil
}

func (c *conn) requestLimit() request.Limit {
	if c.user.Load() == nil {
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
			c.in.Consume(n)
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

// admit returns the command that args call, if the client may send it now.
func (c *conn) admit(args [][]byte) (*command.Spec, error) {
	spec, err := c.server.commands.Resolve(args)
	user := c.user.Load()
	if err == nil && user != nil {
		err = user.Check(spec, args)
	}
	switch {
	case err != nil:
		return nil, err
	case user == nil && !spec.Is(command.NoAuth):
		return nil, errNoAuth
	case c.onlyListens() && !spec.Is(command.WhileSubscribed):
		return nil, command.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", spec.Name)
	}
	if c.lastCommand.Store(spec); spec.Since > command.QueueService && c.failedAt.IsZero() {
		return spec, c.needUpgrade(spec.Since)
	}
	return spec, nil
}

func (c *conn) dispatch(args [][]byte) {
	c.server.commandsRun.Add(1)
	c.output.Buffering = c.in.Pipelining()
	spec, err := c.admit(args)
	queues := err == nil && c.transaction != nil && !spec.Is(command.Unqueued)
	replicated := err == nil && spec.Run != nil
	if err != nil || !queues && !spec.Is(command.Pipelined) && (!replicated || !c.run.takes(spec, args)) {
		c.submit()
	}
	switch {
	case c.closing:
		return
	case !c.failedAt.IsZero():
		err = forward.ErrClusterDown
	case err != nil:
		err = c.refuse(args, err)
	case queues:
		if err = c.queue(spec, c.confine(spec, args)); err != nil {
			err = c.refuse(args, err)
		}
	case replicated && spec.MayBlock(args):
		err = c.submitBlocking(spec, args)
	case replicated:
		c.run.add(spec, c.confine(spec, args), c.session)
	default:
		err = c.server.commands.handlers[spec](c, args)
	}
	if err != nil {
		if c.submit(); !c.closing {
			c.out.Error(err.Error())
		}
	}
}
