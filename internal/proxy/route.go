package proxy

import "net"

// A route is the address at which one node dials another. It is guarded by Network.mu.
type route struct {
	direction
	addr, target string
	// listener is nil while the route refuses dials.
	listener net.Listener
}

// Route has node from reach node to, which listens at target, by dialling addr.
// The caller keeps addr reserved, as it is unbound while node to is down.
func (n *Network) Route(from, to int, addr, target string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := &route{direction: direction{from, to}, addr: addr, target: target}
	n.routes = append(n.routes, r)
	return n.listen(r)
}

// SetDown says whether a node's process is gone. Dials to it are then refused, as they
// would be with no proxy, except across a cut.
func (n *Network) SetDown(node int, down bool) {
	n.change(func() { n.down[node] = down })
}

// updateListeners opens or closes each route's listener, so that dials are refused just when they would be without a
// proxy. The caller holds n.mu.
func (n *Network) updateListeners() {
	for _, r := range n.routes {
		cut := n.faults[r.direction].Cut || n.faults[direction{r.to, r.from}].Cut
		refuses := n.down[r.to] && !cut || n.ctx.Err() != nil
		switch {
		case refuses && r.listener != nil:
			_ = r.listener.Close()
			r.listener = nil
		case !refuses && r.listener == nil:
			if err := n.listen(r); err != nil {
				n.err = err
			}
		}
	}
}

func (n *Network) listen(r *route) error {
	listener, err := new(net.ListenConfig).Listen(n.ctx, "tcp", r.addr)
	if err != nil {
		return err
	}
	r.listener = listener
	n.running.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			n.running.Go(func() { n.connect(caller, r.direction, r.target) })
		}
	})
	return nil
}
