// Package forward takes this node's commands to the leader, wherever that is, and brings back
// what became of them. It holds them through an election, and knows whether an attempt can have
// reached a log, which is the difference between ErrClusterDown and ErrUnknown.
//
// A write passes through these types:
//
//	Origin       is what the server calls; Submit blocks until the write has an outcome
//	callTable    holds the writes that await an outcome
//	outbox       packs them into numbered batches, and keeps those until they are applied
//	link         carries batches to the leader: a remoteLink over a connection, whose other end
//	             is a linkServer, or a localLink if this node leads
//
// The state machine applies only the next number of each origin. So after a change of leader an
// origin simply sends again all that it has not seen applied, and nothing is applied twice. An
// outcome comes back from the leader or from this node's own copy of the log, whichever is first.
//
// Reads that arrive together ask the leader one question, over the same link; see read.go.
//
// The package reads the local state, but never changes it, and does not call Raft.
package forward

import (
	"context"
	"math/rand/v2"
	"runtime"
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
	// CommandTimeout is how long a command may go without an outcome, unless a slow transfer or a long
	// log entry is advancing. It is below the 5 s after which client libraries send a command again.
	CommandTimeout = 4 * time.Second

	redialPause = 20 * time.Millisecond
)

// The errors of a command that got no outcome.
const (
	ErrClusterDown command.Error = "CLUSTERDOWN this node could not reach a leader with a majority in time; the command was not applied"
	ErrUnknown     command.Error = "UNKNOWN the cluster gave no outcome in time; the command may or may not be applied"
)

// Config connects forwarding to its replica.
type Config struct {
	Self    member.ID
	Network *peer.Network
	Machine *fsm.Machine
	// Leader is who leads, as far as this node knows.
	Leader *watch.Value[member.Leader]
	// Leadership holds nil unless this node leads.
	Leadership *watch.Value[*leader.Leadership]
	// Applied is the log index up to which the local state is current.
	Applied *watch.Value[uint64]
	// Term gives this node's Raft term as it is at that moment, or zero if Raft has not loaded it.
	Term func() uint64
	// Healthy reports whether this node is neither slow nor hung.
	Healthy func() bool
	// Replication is the progress of log entries over slow links, to or from this node.
	Replication *peer.Progress
	// Fatal receives storage errors.
	Fatal func(error)
	// CutOff is called once the node has had no leader for CommandTimeout.
	CutOff func()
}

// A link reaches one leader, until its context ends. Its errors mean only that the next link
// must be tried.
type link interface {
	Context() context.Context
	// LastProposed is the number of the last batch that this leader has had over earlier links.
	LastProposed() uint64
	Propose(sequence uint64, batch []byte)
	Close()
	read(context.Context, fsm.Commands) (readAnswer, error)
	awaitChange(context.Context, fsm.Commands)
	awaitReplicas(ctx context.Context, index uint64, want int, timeout time.Duration) (int, error)
}

// An Origin is the source of all the commands that one process sends to one Raft group. Its ID
// is random, and new at each start.
type Origin struct {
	config   Config
	id       fsm.Origin
	ctx      context.Context
	state    *localState
	calls    *callTable
	timeouts *timeouts
	reads    readBatcher
	lag      lagDetector

	// link holds nil while no leader is reachable.
	link watch.Value[link]
	// lastReceiptIndex is the log index of the last receipt that came over a link. The leader
	// repeats the later ones on the next link.
	lastReceiptIndex atomic.Uint64
}

// NewOrigin returns an origin that works while Run runs, and ends with ctx.
func NewOrigin(ctx context.Context, config Config) *Origin {
	id := fsm.Origin(rand.Uint64())
	timeouts := &timeouts{replication: config.Replication}
	calls := newCallTable(id, timeouts)
	context.AfterFunc(ctx, calls.wakeAll)
	return &Origin{config: config, id: id, ctx: ctx, state: newLocalState(config), calls: calls, timeouts: timeouts}
}

// ID returns the origin's name in the log.
func (o *Origin) ID() fsm.Origin { return o.id }

// Run keeps a link to the leader, and sends writes over it, until the origin's context ends.
func (o *Origin) Run() {
	cutOff := time.AfterFunc(CommandTimeout, func() {
		o.calls.giveUpOnParked()
		o.config.CutOff()
	})
	defer cutOff.Stop()
	for {
		current := o.config.Leader.Get()
		// A new node learns the leader's address only after it has met it. That must not end the link,
		// since the leader would then release this node's waiters.
		whileItLeads, cancel := o.config.Leader.Until(o.ctx, func(now member.Leader) bool {
			return now.ID != current.ID || now.Term != current.Term
		})
		if l := o.connect(whileItLeads, current.Member); l != nil {
			cutOff.Stop()
			o.link.Set(l)
			o.sendBatches(whileItLeads, l)
			o.calls.notifyWith(func(int) {})
			o.link.Set(nil)
			l.Close()
			cutOff.Reset(CommandTimeout)
		}
		watch.Pause(whileItLeads, redialPause)
		cancel()
		if o.ctx.Err() != nil {
			return
		}
	}
}

// connect returns a link to the leader, or nil. If there is no leader, it waits for ctx to end.
func (o *Origin) connect(ctx context.Context, to member.Member) link {
	switch to.ID {
	case "":
		<-ctx.Done()
	case o.config.Self:
		if leadership, err := awaitLeadership(ctx, o.config.Leadership); err == nil {
			return attach(leadership, o.config.Self, o.id, o.state)
		}
	default:
		if l, err := o.dial(ctx, to); err == nil {
			return l
		}
	}
	return nil
}

func awaitLeadership(ctx context.Context, current *watch.Value[*leader.Leadership]) (*leader.Leadership, error) {
	return current.Await(ctx, func(l *leader.Leadership) bool { return l != nil })
}

// sendBatches sends batches until the link or ctx ends. It first repeats every batch that is not
// known to be applied, or to be on its way into this leader's log.
func (o *Origin) sendBatches(ctx context.Context, l link) {
	ctx, cancel := watch.Both(ctx, l.Context())
	defer cancel()
	lastSent := l.LastProposed()
	sendAll := func() {
		for ctx.Err() == nil {
			sequence, batch, found := o.calls.encodeBatchAfter(lastSent)
			if !found {
				return
			}
			l.Propose(sequence, batch)
			lastSent = sequence
		}
	}
	if local, isLocal := l.(localLink); isLocal {
		local.ProposeOnDemand(sendAll)
		o.calls.notifyWith(local.Expect)
		<-ctx.Done()
		return
	}
	sendable := watch.NewSignal()
	o.calls.notifyWith(func(int) { sendable.Notify() })
	for {
		select {
		case <-sendable:
			// Yielding lets other connections that are ready add their writes to the same batch.
			runtime.Gosched()
			sendAll()
		case <-ctx.Done():
			return
		}
	}
}

// withLeader calls try on each new link, until it succeeds. If ctx ends first, it returns
// ErrClusterDown.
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

// NoteLongWork says that the state machine is advancing through a long log entry, so that the commands
// behind it are not given up.
func (o *Origin) NoteLongWork() { o.timeouts.applying.Note() }

// Receive takes what a log entry did for this origin, and owns its replies.
func (o *Origin) Receive(receipt *fsm.Receipt) { o.calls.receive(receipt) }

// Restored tells the origin, from the apply loop, that a snapshot has replaced the local state.
// The outcomes of the log entries that it skipped can now come only from the leader.
func (o *Origin) Restored() error {
	sequence, err := o.config.Machine.Sequence(o.id)
	o.calls.noteSnapshot(o.config.Machine, sequence)
	return err
}

// WithCommandTimeout returns a context that ends with ctx, or when a command that begins now
// would be given up.
func (o *Origin) WithCommandTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return o.timeouts.contextFrom(ctx, time.Now())
}
