package vitals

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"quorill/cluster/member"
	"quorill/cluster/peer"
	"quorill/cluster/raftlog"
	"quorill/cluster/watch"
)

const (
	checkInterval = 100 * time.Millisecond
	// With this much of the log on its way to the followers, a leader may be filling its own links.
	busyLinkBytes = 64 << 10
)

// Config connects a Monitor to its node. Its functions must not wait for the disk.
type Config struct {
	Self    member.ID
	Network *peer.Network
	RaftLog *raftlog.Log
	Members func() member.List
	Report  func() member.Report
	// Transfer hands over the leadership in good order, which needs a working disk.
	Transfer func(ctx context.Context, name string) (member.ID, error)
	// TimeoutNow has a follower start an election.
	TimeoutNow func(member.Member) error
	Log        *slog.Logger
}

// A Monitor measures one node, compares it with the others, and acts on the result.
type Monitor struct {
	config Config
	cpu    cpuMeter
	peers  peers

	// testSyncWanted asks for a test sync, and testSyncs counts those that have returned.
	testSyncWanted watch.Signal
	testSyncs      watch.Value[uint64]

	longWork atomic.Uint64

	mu      sync.Mutex
	verdict verdict
	stall   stall
	// leaderKnownAt is when the node last knew a leader.
	leaderKnownAt time.Time
}

// New returns a Monitor that works while Run runs.
func New(config Config) *Monitor {
	return &Monitor{
		config:         config,
		peers:          peers{network: config.Network, byID: map[member.ID]*polled{}},
		testSyncWanted: watch.NewSignal(),
		verdict:        verdict{agreedAt: time.Now()},
	}
}

// Run returns when ctx has ended.
func (m *Monitor) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { m.cpu.run(ctx) })
	running.Go(func() { m.runTestSyncs(ctx) })
	running.Go(func() { m.stepDownWhenUnfit(ctx) })
	problems := problemLog{log: m.config.Log}
	for watch.Pause(ctx, checkInterval) {
		m.peers.follow(ctx, m.others())
		m.check()
		problems.note(m.Own().Vitals, m.Service())
	}
	running.Wait()
	m.peers.running.Wait()
}

func (m *Monitor) others() member.List {
	return slices.DeleteFunc(m.config.Members(), func(other member.Member) bool { return other.ID == m.config.Self })
}

// voters returns the readings of the other voters that answer.
func (m *Monitor) voters() []Reading {
	readings, _ := m.peers.answering(m.config.Members().Voters())
	return readings
}

// check updates the verdict on this node, and the record of the leader's progress.
func (m *Monitor) check() {
	own := m.Own()
	voters := m.voters()
	now := time.Now()
	if disksDiffer(own.Vitals, voters) && m.config.RaftLog.SyncTimes().Idle >= checkInterval {
		// An idle node makes no syncs of its own, so without this it would be judged for ever by
		// its last few.
		m.testSyncWanted.Notify()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.verdict = m.verdict.after(slowness(own.Vitals, voters), now)
	m.stall = m.stall.after(NewestLeader(append(voters, own)), now)
	if own.Leader != "" {
		m.leaderKnownAt = now
	}
}

func (m *Monitor) runTestSyncs(ctx context.Context) {
	for {
		select {
		case <-m.testSyncWanted:
		case <-ctx.Done():
			return
		}
		if m.config.RaftLog.TestSync() != nil {
			return // the log has reported it as fatal
		}
		m.testSyncs.Update(func(count uint64) uint64 { return count + 1 })
	}
}

// Answer serves Probe.
func (m *Monitor) Answer(ctx context.Context, request Request) (Reading, error) {
	if request.TestSync {
		before := m.testSyncs.Get()
		m.testSyncWanted.Notify()
		ctx, cancel := context.WithTimeout(ctx, testSyncTimeout)
		defer cancel()
		if _, err := m.testSyncs.Await(ctx, func(count uint64) bool { return count > before }); err != nil {
			return Reading{}, err
		}
	}
	if request.Vitals {
		return m.Own(), nil
	}
	return Reading{Report: m.config.Report()}, nil
}

// NoteLongWork says that this node is advancing through a long log entry, so that it does not count as stuck.
func (m *Monitor) NoteLongWork() { m.longWork.Add(1) }

// Own returns this node's reading.
func (m *Monitor) Own() Reading {
	report := m.config.Report()
	syncs := m.config.RaftLog.SyncTimes()
	vitals := Vitals{
		Measured:    true,
		Sync:        syncs.Median,
		PendingSync: syncs.Pending,
		WakeDelay:   time.Duration(m.cpu.wakeDelayNanos.Load()),
		RoundTrip:   m.peers.majorityRoundTrip(m.config.Members()),
		LongWork:    m.longWork.Load(),
		CPUBusy:     m.cpu.busy.Load(),
		LinksBusy:   report.Role == "leader" && m.config.RaftLog.BytesFrom(report.CommitIndex+1) >= busyLinkBytes,
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	vitals.Slow = m.verdict.cause
	return Reading{report, vitals}
}

// All returns the readings of this node and of every member that answers it.
func (m *Monitor) All() []Reading {
	others, _ := m.peers.answering(m.config.Members())
	return append([]Reading{m.Own()}, others...)
}

// Of returns a member's vitals, which are zero if it does not answer.
func (m *Monitor) Of(id member.ID) Vitals {
	for _, reading := range m.All() {
		if reading.ID == id {
			return reading.Vitals
		}
	}
	return Vitals{}
}

// LastProfile returns how a member was set up when it last answered. This node always answers.
func (m *Monitor) LastProfile(id member.ID) member.Profile {
	if id == m.config.Self {
		return m.config.Report().Profile
	}
	return m.peers.lastReading(id).Profile
}

// Service says whether the leader is getting writes done. It is zero if no leader is known.
type Service struct {
	// Stalled is how long writes have waited while none completed.
	Stalled time.Duration
	// Stopped gives the reason, once that has lasted too long. Until then it is empty.
	Stopped string
}

// Service says whether writes are getting done, from the readings in hand. It asks no other node.
func (m *Monitor) Service() Service {
	nodes := m.All()
	now := time.Now()
	m.mu.Lock()
	defer m.mu.Unlock()
	return Service{m.stall.duration(now), m.stall.explain(nodes, now)}
}

// MayStand reports whether this node should seek election now. A slow one lets the others
// go first, but only for a while: it may be the only one that can win.
func (m *Monitor) MayStand() bool {
	m.mu.Lock()
	leaderless := time.Since(m.leaderKnownAt)
	m.mu.Unlock()
	return mayStand(m.Own(), m.voters(), leaderless)
}

// Leader returns the leader of the highest term that this node, or any that answers it, knows
// of. It has no address.
func (m *Monitor) Leader() member.Leader {
	var newest member.Leader
	for _, node := range m.All() {
		if node.Leader != "" && node.Term > newest.Term {
			newest = member.Leader{Member: member.Member{ID: node.Leader}, Term: node.Term}
		}
	}
	return newest
}
