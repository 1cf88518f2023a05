package server

// This file has both ends of the requests about another node's clients. A request is
//
//	action | client ID ...
//
// The answer to describeAction has, for each connection,
//
//	ID | age in seconds | address | local address | user | type | line of CLIENT LIST
//
// and any other answer is the number of clients that were affected.

import (
	"context"
	"fmt"
	"time"

	"quorill/cluster"
	"quorill/cluster/forward"
	"quorill/cluster/member"
	"quorill/fsm/wire"
)

const (
	// describeTimeout is the most that a node which has just frozen, or been cut off, delays CLIENT LIST.
	describeTimeout = time.Second
	// Ending a client's wait takes a write to the log.
	actionTimeout = forward.CommandTimeout + describeTimeout
)

// A serverRelay carries requests between the servers of different nodes, with or without a leader.
type serverRelay interface {
	Others() member.List
	Ask(ctx context.Context, to member.Member, request []byte) (answer []byte, err error)
	Serve(cluster.RelayHandler)
}

// A clientAction is what one node asks another to do with its clients.
type clientAction uint64

const (
	describeAction clientAction = iota
	disconnectAction
	unblockAction
	unblockWithErrorAction
)

// remoteClients is the clientHost for another node.
type remoteClients struct {
	relay serverRelay
	node  member.Member
}

func (r remoteClients) nodeName() string { return r.node.ID.Name() }

func (r remoteClients) ask(ctx context.Context, action clientAction, ids []int64) (*wire.Reader, error) {
	request := wire.AppendUint(nil, uint64(action))
	for _, id := range ids {
		request = wire.AppendInt(request, id)
	}
	answer, err := r.relay.Ask(ctx, r.node, request)
	return wire.NewReader(answer), err
}

func (r remoteClients) describe(ctx context.Context, ids []int64) (records []clientRecord, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	answer, err := r.ask(ctx, describeAction, ids)
	if err != nil {
		return nil, err
	}
	for answer.More() {
		records = append(records, readClientRecord(answer))
	}
	return records, answer.Err()
}

func (r remoteClients) disconnect(ctx context.Context, ids []int64) (closed int64, err error) {
	return r.act(ctx, disconnectAction, ids...)
}

func (r remoteClients) unblock(ctx context.Context, id int64, withError bool) (bool, error) {
	action := unblockAction
	if withError {
		action = unblockWithErrorAction
	}
	affected, err := r.act(ctx, action, id)
	return affected > 0, err
}

func (r remoteClients) act(ctx context.Context, action clientAction, ids ...int64) (affected int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	answer, err := r.ask(ctx, action, ids)
	if err != nil {
		return 0, err
	}
	affected = answer.Int()
	return affected, answer.Err()
}

// answerRemote carries out another node's request on this node's clients.
func answerRemote(ctx context.Context, local clientHost, encoded []byte) (answer []byte, err error) {
	request := wire.NewReader(encoded)
	action := clientAction(request.Uint())
	var ids []int64
	for request.More() {
		ids = append(ids, request.Int())
	}
	switch {
	case request.Err() != nil:
		return nil, request.Err()
	case action == describeAction:
		records, err := local.describe(ctx, ids)
		for _, record := range records {
			answer = appendClientRecord(answer, record)
		}
		return answer, err
	case action == disconnectAction:
		closed, err := local.disconnect(ctx, ids)
		return wire.AppendInt(nil, closed), err
	case (action == unblockAction || action == unblockWithErrorAction) && len(ids) == 1:
		unblocked, err := local.unblock(ctx, ids[0], action == unblockWithErrorAction)
		if !unblocked {
			return wire.AppendInt(nil, 0), err
		}
		return wire.AppendInt(nil, 1), err
	default:
		return nil, fmt.Errorf("unknown action %d on %d clients", action, len(ids))
	}
}

func appendClientRecord(b []byte, r clientRecord) []byte {
	b = wire.AppendInt(b, r.id)
	b = wire.AppendInt(b, r.ageSeconds)
	for _, text := range []string{r.addr, r.localAddr, r.user, string(r.clientType), r.line} {
		b = wire.AppendBytes(b, text)
	}
	return b
}

func readClientRecord(r *wire.Reader) clientRecord {
	return clientRecord{
		id:         r.Int(),
		ageSeconds: r.Int(),
		addr:       string(r.Bytes()),
		localAddr:  string(r.Bytes()),
		user:       string(r.Bytes()),
		clientType: clientType(r.Bytes()),
		line:       string(r.Bytes()),
	}
}
