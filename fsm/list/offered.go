package list

import "quorill/fsm/command"

// Supply describes the list's elements to a blocking command.
func (l *list) Supply(bool) command.Supply {
	return command.Supply{Pool: command.PoolOf(l.Prefix, l.name), Items: l.length(), Horizon: l.horizon()}
}

// The functions below are command.Spec.KeepsOffered: each reports whether a write can go ahead while some
// of the list's elements are offered to blocked clients.

// pushKeepsOffered lets a push go ahead unless it would come before what is offered from that side.
func (s side) pushKeepsOffered(_ *command.Call, offered command.Offered) bool {
	if s == left {
		return offered.FromStart == 0
	}
	return offered.FromEnd == 0
}

// lremKeepsOffered lets LREM go ahead on a list that is only the target of a move. Workers move jobs to
// such a list, and remove from it those that are done.
func lremKeepsOffered(_ *command.Call, offered command.Offered) bool { return !offered.Any() }

// ltrimKeepsOffered lets LTRIM go ahead if it would remove nothing.
func ltrimKeepsOffered(c *command.Call, _ command.Offered) bool {
	l, _, kept, err := findRange(c)
	return err != nil || l == nil || kept == l.length()
}
