package list

import "quorill/fsm/command"

// A popRequest describes a command that pops from the first of several lists, or that may block.
type popRequest struct {
	names [][]byte
	side  side
	// count is the most elements that it takes.
	count int64
	// target is the list that it pushes them to, or nil.
	target []byte

	blocks bool
	// timeoutMillis is zero for no limit.
	timeoutMillis int64
}

// parseTimeout makes the request one that blocks.
func (r *popRequest) parseTimeout(c *command.Call, arg []byte) (err error) {
	r.blocks = true
	r.timeoutMillis, err = command.TimeoutSeconds(arg, c.NowMillis())
	return err
}

// findSource returns the first list that has elements for the command, and the most that it may
// take. It returns no list if there is none, or if the command's gate does not let it take them yet.
func (r *popRequest) findSource(c *command.Call) (source *list, count int64, err error) {
	for _, name := range r.names {
		l, err := find(c, name)
		// A waiter passes over a key that has meanwhile become another type, and goes on waiting.
		if err != nil && !c.Woken {
			return nil, 0, err
		}
		if l == nil {
			continue
		}
		count, mayTake := r.askGate(c, l)
		if count == 0 {
			continue // all its elements are reserved for others
		}
		if !mayTake {
			break
		}
		return l, count, nil
	}
	return nil, 0, nil
}

// askGate returns how many of a list's elements are the command's, and whether it may take them now.
func (r *popRequest) askGate(c *command.Call, l *list) (count int64, mayTake bool) {
	if !r.blocks || c.Gate == nil {
		return r.count, true
	}
	supply := command.Supply{
		Pool: command.PoolOf(l.Prefix, l.name), Keys: []command.Key{c.Key(l.name)},
		Items: l.length(), FromEnd: r.side == right, Horizon: l.horizon(),
	}
	if r.target != nil {
		supply.Keys = append(supply.Keys, c.Key(r.target))
	}
	count = c.Gate.Share(supply, r.count)
	return count, c.Gate.IsOpen()
}

// waitOrReply ends a command that has found no source. It waits if it may, and otherwise replies
// with writeNull.
func (r *popRequest) waitOrReply(c *command.Call, writeNull func()) {
	if !r.blocks || c.InTransaction {
		writeNull()
		return
	}
	c.Wait = &command.Wait{TimeoutMillis: r.timeoutMillis, Args: c.Args}
	for _, name := range r.names {
		c.Wait.Keys = append(c.Wait.Keys, c.Key(name))
	}
}

// The functions below are command.Spec.KeepsOffered: each reports whether a write can go ahead while some
// of the list's elements are offered to blocked clients.

// pushKeepsOffered lets a push go ahead unless it would come before what is offered from that side.
func (s side) pushKeepsOffered(_ *command.Call, offered command.Offered) bool {
	if s == left {
		return !offered.FromStart
	}
	return !offered.FromEnd
}

// lremKeepsOffered lets LREM go ahead on a list that is only the target of a move. Workers move jobs to
// such a list, and remove from it those that are done.
func lremKeepsOffered(_ *command.Call, offered command.Offered) bool { return !offered.Any() }

// ltrimKeepsOffered lets LTRIM go ahead if it would remove nothing.
func ltrimKeepsOffered(c *command.Call, _ command.Offered) bool {
	l, _, kept, err := findRange(c)
	return err != nil || l == nil || kept == l.length()
}
