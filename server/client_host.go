package server

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"quorill/cluster/forward"
	"quorill/cluster/pubsub"
)

// A clientHost is a node, as far as CLIENT needs it: this one (localClients) or another (remoteClients).
// An error means that the node did not answer.
type clientHost interface {
	nodeName() string
	// describe returns the connections that have these IDs, or all if ids is empty.
	describe(ctx context.Context, ids []int64) ([]clientRecord, error)
	// disconnect closes connections, and counts those that were still open. It returns once none of
	// them can be handed anything more.
	disconnect(ctx context.Context, ids []int64) (closed int64, err error)
	// unblock ends a client's wait, with an error or else as at its timeout. It reports whether there was one.
	unblock(ctx context.Context, id int64, withError bool) (bool, error)
}

// A clientRecord describes a connection at one moment. It has the line of CLIENT LIST, and the
// fields by which connections are selected.
type clientRecord struct {
	id                    int64
	ageSeconds            int64
	addr, localAddr, user string
	clientType            clientType
	line                  string
}

// describeClient may be called from any goroutine.
func describeClient(c *conn) clientRecord {
	s := c.session.snapshot()
	topics := c.subscriber.tally()
	r := clientRecord{
		id:         c.session.id,
		ageSeconds: c.session.ageSeconds(),
		addr:       c.socket.remoteAddr(),
		localAddr:  c.socket.localAddr(),
		user:       c.login.userName(),
		clientType: normalClient,
	}
	if !topics.IsEmpty() {
		r.clientType = pubsubClient
	}
	flags := strings.Join(namesOfSet(
		namedFlag{"P", !topics.IsEmpty()},
		namedFlag{"x", s.inMulti},
		namedFlag{"b", c.blocker.isBlocked()},
	), "")
	lastCommand := "NULL"
	if spec := c.session.lastCommand.Load(); spec != nil {
		lastCommand = spec.Name
	}
	r.line = fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d idle=%d flags=%s db=%d "+
		"sub=%d psub=%d ssub=%d cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		r.id, r.addr, r.localAddr, s.name, r.ageSeconds, c.session.idleSeconds(), cmp.Or(flags, "N"), s.db,
		topics[pubsub.Channel], topics[pubsub.Pattern], topics[pubsub.ShardChannel],
		lastCommand, r.user, s.protocol, s.libName, s.libVer)
	return r
}

// localClients is the clientHost for this node. Its methods never fail.
type localClients struct {
	name     string
	registry *clientRegistry
}

func (l localClients) nodeName() string { return l.name }

func (l localClients) describe(_ context.Context, ids []int64) (records []clientRecord, _ error) {
	conns := l.registry.find(ids...)
	if len(ids) == 0 {
		conns = l.registry.all()
	}
	for _, c := range conns {
		if !c.blocker.isAbandoned() {
			records = append(records, describeClient(c))
		}
	}
	return records, nil
}

func (l localClients) disconnect(_ context.Context, ids []int64) (closed int64, _ error) {
	victims := l.registry.find(ids...)
	for _, c := range victims {
		c.socket.close()
		l.registry.remove(c)
	}
	// All are closed first, so that their waits are withdrawn together.
	for _, c := range victims {
		c.blocker.unblock(errHungUp)
	}
	return int64(len(victims)), nil
}

func (l localClients) unblock(_ context.Context, id int64, withError bool) (bool, error) {
	cause := forward.ErrTimedOut
	if withError {
		cause = errUnblocked
	}
	found := l.registry.find(id)
	return len(found) > 0 && found[0].blocker.unblock(cause), nil
}
