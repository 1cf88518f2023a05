package server

import (
	"sync"
	"sync/atomic"
	"time"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// A session is what a client has chosen for its connection, and what it did last. Only the
// connection's goroutine changes it. Other clients read it through CLIENT LIST and CLIENT KILL.
type session struct {
	id       int64
	openedAt time.Time
	replies  *replyWriter

	lastCommand        atomic.Pointer[command.Spec]
	lastInputUnixNanos atomic.Int64

	// The connection's goroutine may read settings directly. Others must call snapshot.
	mu       sync.Mutex
	settings settings
}

type settings struct {
	db                    int
	protocol              resp.Protocol
	name, libName, libVer string
	inMulti               bool
}

func newSession(id int64, replies *replyWriter) *session {
	s := &session{id: id, openedAt: time.Now(), replies: replies, settings: settings{protocol: resp.RESP2}}
	s.lastInputUnixNanos.Store(s.openedAt.UnixNano())
	return s
}

// update changes the settings, and has later replies written in the protocol that they name.
func (s *session) update(change func(*settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
	s.replies.Protocol = s.settings.protocol
}

func (s *session) replace(next settings) {
	s.update(func(current *settings) { *current = next })
}

func (s *session) snapshot() settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings
}

func (s *session) ageSeconds() int64 { return int64(time.Since(s.openedAt) / time.Second) }

func (s *session) idleSeconds() int64 {
	return int64(time.Since(time.Unix(0, s.lastInputUnixNanos.Load())) / time.Second)
}
