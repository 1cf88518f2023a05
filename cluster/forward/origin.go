// Package forward takes this node's commands to the leader, wherever that is, and
// brings back what became of them. It holds them through an election, and knows
// whether an attempt can have reached a log.
//
// The leader's own commands take the same path, over a link that is a function call.
package forward

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/leader"
	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/watch"
	"quorill/fsm"
	"quorill/fsm/command"
)

const (
	// CommandTimeout is how long a command may go without an outcome, unless a slow transfer is
	// advancing. It is below the 5 s after which client libraries send it again.
	CommandTimeout = 4 * time.Second

	redialPause = 20 * time.Millisecond
)

// The errors of a command that got no outcome.
const (
	ErrClusterDown command.Error = "CLUSTERDOWN this node could not reach a leader with a majority in time; the command was not applied"
	ErrUnknown     command.Error = "UNKNOWN the cluster gave no outcome in time; the command may or may not be applied"
)

// Config connects forwarding to its node.
type Config struct {
	Self    member.ID
	Network *peer.Network
	Machine *fsm.Machine
	Leader  *watch.Value[member.Leader]
	// Reign is nil unless this node leads.
	Reign *watch.Value[*leader.Reign]
	// Applied is the index up to which the local state is current.
	Applied *watch.Value[uint64]
	// Replication is the progress of log entries over slow links, to or from this node.
	Replication *peer.Progress
	// Fatal receives storage errors.
	Fatal func(error)
	// CutOff is called once the node has had no leader for CommandTimeout.
	CutOff func()
}

// A link reaches the leader until its context ends. Its errors mean only that
// the next link must be tried.
type link interface {
	Context() context.Context
	// LastProposed is the number of the last batch that this leader has had over earlier links.
	LastProposed() uint64
	Propose(sequence uint64, batch []byte)
	Close()
	read(context.Context, fsm.Commands) (answer, error)
	awaitChange(context.Context, fsm.Commands)
	awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error)
}

// An Origin is the source of all of one process's commands.
type Origin struct {
	Config
	id   fsm.Origin
	link watch.Value[link]
	wake watch.Signal
	ctx  context.Context
	// linkProgress is that of slow transfers on the link, and of those that the leader tells of.
	linkProgress peer.Progress
	// lastReceiptIndex is the log index of the last receipt that came over a link.
	lastReceiptIndex atomic.Uint64

	mu sync.Mutex
	outbox
	calls   map[uint64]*call
	lastID  uint64
	skipped skipped
}

// NewOrigin returns an origin that works while Run runs, and ends with ctx.
func NewOrigin(ctx context.Context, config Config) *Origin {
	return &Origin{Config: config, id: fsm.Origin(rand.Uint64()), wake: watch.NewSignal(), ctx: ctx, calls: map[uint64]*call{}}
}

// ID returns the origin's name in the log.
func (o *Origin) ID() fsm.Origin { return o.id }

// Run keeps a link to the leader, and sends writes over it.
func (o *Origin) Run() {
	cutOff := time.AfterFunc(CommandTimeout, func() {
		o.abandonWaiters()
		o.CutOff()
	})
	defer cutOff.Stop()
	for {
		leadership := o.Leader.Get()
		ctx, cancel := o.Leader.While(o.ctx, leadership)
		if l := o.connect(ctx, leadership.Member); l != nil {
			cutOff.Stop()
			o.link.Set(l)
			o.send(ctx, l)
			o.link.Set(nil)
			l.Close()
			cutOff.Reset(CommandTimeout)
		}
		watch.Pause(ctx, redialPause)
		if cancel(); o.ctx.Err() != nil {
			return
		}
	}
}

func (o *Origin) connect(ctx context.Context, to member.Member) link {
	switch to.ID {
	case "":
		<-ctx.Done()
	case o.Self:
		if reign, err := awaitReign(ctx, o.Reign); err == nil {
			return localLink{reign.Attach(o.Self, o.id), &o.Config}
		}
	default:
		if l, err := o.dial(ctx, to); err == nil {
			return l
		}
	}
	return nil
}

func awaitReign(ctx context.Context, reign *watch.Value[*leader.Reign]) (*leader.Reign, error) {
	return reign.Await(ctx, func(r *leader.Reign) bool { return r != nil })
}

// send first repeats every batch that is not known to be applied, or to be on its way into
// this leader's log. The state machine takes each number once, and in order.
func (o *Origin) send(ctx context.Context, l link) {
	for sequence := l.LastProposed(); ; {
		for l.Context().Err() == nil {
			o.mu.Lock()
			batch, found := o.batchAfter(sequence, o.id)
			for i := range batch.Requests {
				if c := o.calls[batch.Requests[i].ID]; c != nil {
					o.stillInLine(c)
					c.sent, c.sequence = true, batch.Sequence
					c.checkClient(&batch.Requests[i])
				}
			}
			var encoded []byte
			if found {
				// Under the lock, because a caller that gives up reuses its memory.
				sequence, encoded = batch.Sequence, batch.Encode()
			}
			o.mu.Unlock()
			if !found {
				break
			}
			l.Propose(sequence, encoded)
		}
		select {
		case <-o.wake:
			runtime.Gosched() // connections that are ready too then share the batch
		case <-l.Context().Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

// withLeader calls try on each link in turn, until one succeeds or ctx ends.
func (o *Origin) withLeader(ctx context.Context, try func(link) error) error {
	var failed link
	for {
		l, err := o.link.Await(ctx, func(l link) bool { return l != nil && l != failed })
		if err != nil || o.ctx.Err() != nil {
			return ErrClusterDown
		}
		if try(l) == nil {
			return nil
		}
		failed = l
	}
}
