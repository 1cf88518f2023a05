package catalog

import (
	"context"
	"slices"
	"time"

	"quorill/fsm"
	"quorill/fsm/command"
	"quorill/server/acl"
)

const (
	// catchUpTimeout is how long a request waits for the leader, before it shows what this node has.
	catchUpTimeout = 500 * time.Millisecond
	// At most so many requests of each kind read the state at once. The others wait.
	maxReaders = 2
)

// A Replica is the node's own copy of the data.
type Replica struct {
	// CatchUp brings it up to the leader's, and reports whether it could.
	CatchUp func(ctx context.Context) bool
	Inspect func(look func(fsm.View) error) error
}

// A State lets users read a Replica, a few at a time. Any goroutine may use it.
type State struct {
	replica  Replica
	commands *command.Table
	finder   *finder
	// These are semaphores.
	readers, slowReaders chan struct{}
}

// NewState returns a State.
func NewState(replica Replica, commands *command.Table) *State {
	return &State{
		replica: replica, commands: commands, finder: &finder{scanLimit: maxKeysScanned},
		readers: make(chan struct{}, maxReaders), slowReaders: make(chan struct{}, maxReaders),
	}
}

// Read calls look, and returns its error or that of the storage. The state is stale if no leader confirmed it.
func (s *State) Read(ctx context.Context, u *acl.User, look func(Reader) error) (isStale bool, err error) {
	catchUpCtx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	isStale = !s.replica.CatchUp(catchUpCtx)
	return isStale, s.readInTurn(ctx, s.readers, u, look)
}

// ReadSlowly is for a look that waits for the network, and so must not hold up those of Read.
func (s *State) ReadSlowly(ctx context.Context, u *acl.User, look func(Reader) error) error {
	return s.readInTurn(ctx, s.slowReaders, u, look)
}

func (s *State) readInTurn(ctx context.Context, turns chan struct{}, u *acl.User, look func(Reader) error) error {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return s.replica.Inspect(func(view fsm.View) error {
		progress, err := view.Progress()
		if err != nil {
			return err
		}
		return look(Reader{
			Tx: view.Read(), NowMillis: time.Now().UnixMilli(),
			user: u, state: s, behaviour: progress.Behaviour, membersLeft: new(maxMembersRead),
		})
	})
}

// May reports whether the user may run a command on a key. If the command takes no key, it reports whether
// the user may run it, and has some right to the key.
func (r Reader) May(commandName string, key []byte) bool {
	spec := r.state.commands.Find([]byte(commandName))
	args := [][]byte{[]byte(commandName), key}
	// The other arguments do not matter, but must be there.
	args = append(args, slices.Repeat([][]byte{key}, max(0, spec.Arity-len(args), -spec.Arity-len(args)))...)
	return r.user.MayUse(key) && r.user.Check(spec, args) == nil
}
