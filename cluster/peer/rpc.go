package peer

import (
	"context"
	"sync"

	"quorill/cluster/member"
)

// An RPC is a channel on which each JSON request gets one JSON response.
type RPC[Request, Response any] Channel

type result[T any] struct {
	Value   T       `json:"value"`
	Refusal Refusal `json:"refusal,omitempty"`
}

// Serve answers the RPC on n. The handler's error reaches the caller as a Refusal.
func (r RPC[Request, Response]) Serve(n *Network, handler func(context.Context, Request) (Response, error)) {
	n.Handle(Channel(r), func(ctx context.Context, c *Conn) {
		defer func() { _ = c.Close() }()
		for {
			request, err := Receive[Request](c)
			if err != nil {
				return
			}
			var answer result[Response]
			answer.Value, err = handler(ctx, request)
			if err != nil {
				answer.Refusal = Refusal(err.Error())
			}
			if Send(c, answer) != nil {
				return
			}
		}
	})
}

// Call makes one call on a connection of its own.
func (r RPC[Request, Response]) Call(ctx context.Context, n *Network, to member.Member,
	request Request,
) (response Response, err error) {
	c, err := n.Dial(ctx, to, Channel(r))
	if err != nil {
		return response, err
	}
	defer func() { _ = c.Close() }()
	return r.CallOn(ctx, c, request)
}

// CallOn makes one call on c, which after any error but a Refusal is useless.
func (RPC[Request, Response]) CallOn(ctx context.Context, c *Conn, request Request) (Response, error) {
	answer, err := exchange[Request, result[Response]](ctx, c, request)
	if err == nil && answer.Refusal != "" {
		err = answer.Refusal
	}
	return answer.Value, err
}

// exchange sends a request and reads its response. If ctx ends meanwhile, it closes c.
func exchange[Request, Response any](ctx context.Context, c *Conn, request Request) (response Response, err error) {
	stop := context.AfterFunc(ctx, func() { _ = c.Close() })
	err = Send(c, request)
	if err == nil {
		response, err = Receive[Response](c)
	}
	if !stop() {
		err = ctx.Err()
	}
	return response, err
}

// AskAll calls ask for every member at once, and returns the results in the members' order.
func AskAll[T any](members member.List, ask func(member.Member) (T, error)) ([]T, []error) {
	results := make([]T, len(members))
	errs := make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { results[i], errs[i] = ask(m) })
	}
	asking.Wait()
	return results, errs
}
