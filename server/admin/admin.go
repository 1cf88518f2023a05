// Package admin answers the commands with which an operator looks after the cluster: Q.STATUS,
// Q.VERIFY, Q.TRANSFER, Q.MEMBER and Q.BACKUP. The subcommands of the quorill binary send them.
//
// It parses their arguments and writes their replies. The work is done by the cluster, which it
// reaches only through Cluster. The server has checked the user's rights and the number of
// arguments beforehand. A command's method returns an error, which becomes the reply, only before
// it has written anything.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"quorill/cluster"
	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// maxArgumentBytes bounds a member's name or address, which may be repeated in errors and logs.
const maxArgumentBytes = 1 << 10

// Cluster is what administration needs of the cluster.
type Cluster struct {
	Membership Membership
	// Status asks every member about itself, and works without a leader.
	Status func(ctx context.Context) cluster.Status
	// Transfer moves the leadership to the named member, or to any other if name is empty.
	Transfer func(ctx context.Context, name string) (newLeader string, err error)
	// Verify has every member hash its state at one log index.
	Verify func(ctx context.Context) ([]cluster.Digest, error)
	// Backup writes the whole state, as of one log entry.
	Backup func(to io.Writer) error
}

// Membership changes the members of the cluster.
type Membership interface {
	AddMember(name, peerAddr string) error
	RemoveMember(name string) error
}

// Client is what administration needs of the connection that sends the commands.
type Client struct {
	// Ctx ends when the connection is closed or the server shuts down.
	Ctx context.Context
	Out *resp.Writer
	// WatchForHangUp calls interrupt if the client leaves before stop is called.
	WatchForHangUp func(interrupt func(cause error)) (stop func())
	// StallTimeout is how long the client may take to ask for the next piece of a backup.
	StallTimeout time.Duration
	// Goroutines has the work that the server waits for when it shuts down.
	Goroutines *sync.WaitGroup
}

// A Session answers the commands of one connection, from that connection's goroutine.
type Session struct {
	cluster *Cluster
	client  Client
	// backup is nil unless the client is fetching one.
	backup *backupStream
}

// NewSession returns a session for a new connection. It needs no closing: it ends with client.Ctx.
func NewSession(c *Cluster, client Client) *Session { return &Session{cluster: c, client: client} }

// Status answers Q.STATUS.
func (s *Session) Status([][]byte) error {
	return writeJSON(s.client.Out, s.cluster.Status(s.client.Ctx))
}

// Verify answers Q.VERIFY. That reads the whole state on every member, so it stops if the client leaves.
func (s *Session) Verify([][]byte) error {
	ctx, cancel := context.WithCancelCause(s.client.Ctx)
	defer cancel(nil)
	stopWatching := s.client.WatchForHangUp(cancel)
	defer stopWatching()
	digests, err := s.cluster.Verify(ctx)
	if err != nil {
		return asReply(err)
	}
	return writeJSON(s.client.Out, digests)
}

// Transfer answers Q.TRANSFER [node].
func (s *Session) Transfer(args [][]byte) error {
	if len(args) > 2 {
		return command.WrongArity("q.transfer")
	}
	name := ""
	if len(args) == 2 {
		name = truncated(args[1])
	}
	leader, err := s.cluster.Transfer(s.client.Ctx, name)
	if err != nil {
		return asReply(err)
	}
	s.client.Out.String(leader)
	return nil
}

// AddMember answers Q.MEMBER ADD node host:port.
func (s *Session) AddMember(args [][]byte) error {
	name, peerAddr := args[2], args[3]
	if !isAddress(peerAddr) {
		return command.Error("ERR the address must be the new node's host:port for peers")
	}
	err := s.cluster.Membership.AddMember(string(command.Quote(name, maxArgumentBytes)), string(peerAddr))
	if err != nil {
		return asReply(err)
	}
	s.client.Out.OK()
	return nil
}

// RemoveMember answers Q.MEMBER REMOVE node.
func (s *Session) RemoveMember(args [][]byte) error {
	if err := s.cluster.Membership.RemoveMember(truncated(args[2])); err != nil {
		return asReply(err)
	}
	s.client.Out.OK()
	return nil
}

func truncated(arg []byte) string { return string(arg[:min(len(arg), maxArgumentBytes)]) }

// isAddress reports whether arg is a host and a port, in one word of printable ASCII.
func isAddress(arg []byte) bool {
	if len(arg) > maxArgumentBytes || slices.ContainsFunc(arg, func(c byte) bool { return c < '!' || c > '~' }) {
		return false
	}
	_, _, err := net.SplitHostPort(string(arg))
	return err == nil
}

func writeJSON[T cluster.Status | []cluster.Digest](out *resp.Writer, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return asReply(err)
	}
	out.Bulk(encoded)
	return nil
}

// asReply gives an error the code that a reply must start with, unless it has one.
func asReply(err error) error {
	if _, isReply := errors.AsType[command.Error](err); isReply {
		return err
	}
	return command.Errorf("ERR %v", err)
}
