package stream

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/wire"
)

const (
	// maxRedriven is as many as one call hands back. Each counts for redriveWork.
	maxRedriven, redriveWork = 10_000, 2 * moveWork
	// maxPassed is how many that cannot be handed back one call looks at.
	maxPassed, passWork = 20_000, moveWork / 2
)

// A redrive is one Q.REDRIVE. It works on one source stream at a time.
type redrive struct {
	call    *command.Call
	letters *stream

	returned, appended int64
	firstRefusal       string
	// full is for appendAnew. It has the streams that have refused an entry, which is costly to find out.
	full map[string]error
}

// source returns the group that failed a dead letter.
func (r *redrive) source(l deadLetter) (*group, error) {
	c := r.call
	if bytes.Equal(l.stream, r.letters.name) {
		return nil, errors.New("it names this same stream as its source")
	} else if c.MayUse != nil && !c.MayUse(l.stream) {
		return nil, errors.New("this user may not write to its stream")
	}
	c.Host.Expire(c, l.stream)
	s, _ := find(c, l.stream)
	switch g := s.group(l.group); {
	case g == nil:
		return nil, fmt.Errorf("there is no stream '%s' with a group '%s'", quoted(l.stream), quoted(l.group))
	case g.policy == nil:
		return nil, fmt.Errorf("group '%s' has no policy, and so would not deliver it", quoted(l.group))
	default:
		return g, nil
	}
}

func (r *redrive) handBack(body []byte) error {
	l, isLetter := parseDeadLetter(wire.NewReader(body).List(nil))
	id, err := parseID(l.id, 0)
	if !isLetter || err != nil {
		return errors.New("it is not a dead letter")
	} else if len(l.fields) == 0 {
		return errors.New("its entry had been deleted, so it has no fields")
	}
	g, err := r.source(l)
	if err != nil {
		return err
	}
	if r.call.Behaviour < command.SafeDelivery {
		return r.handBackInStream(g, id, l)
	}
	hasOriginal, err := g.redrive(id, l.fields)
	if hasOriginal {
		r.returned++
	} else if err == nil {
		r.appended++
	}
	return err
}

// handBackInStream is the rule of behaviour version 3, by which its log entries are replayed.
func (r *redrive) handBackInStream(g *group, id entryID, l deadLetter) error {
	// A stream that was made anew may have another entry under that ID.
	if e, live := g.stream.entry(id); !live || !bytes.Equal(g.stream.body(e), wire.AppendList(nil, l.fields)) {
		return r.appendAnew(g.stream, l.fields)
	}
	if d, pending := g.delivery(id); !g.lastDelivered.less(id) && (!pending || d.nacked()) {
		g.nack(id, 0)
		g.save()
	}
	r.returned++
	return nil
}

// appendAnew drops nothing that a group needs, or a redrive could push out its own entries.
func (r *redrive) appendAnew(s *stream, fields [][]byte) error {
	if err := cmp.Or(s.checkSize(sizeOf(fields)), r.full[string(s.name)]); err != nil {
		return err
	}
	drop := s.service.drop
	s.service.drop = false
	err := s.push(fields)
	if s.service.drop, r.full[string(s.name)] = drop, err; err == nil {
		s.awaitAging(s.lastGenerated)
		r.appended++
	}
	s.save()
	return err
}

func qredrive(c *command.Call) (err error) {
	count := int64(maxRedriven)
	if len(c.Args) == 4 && command.Is(c.Args[2], "count") {
		count, err = command.IntFrom(c.Args[3], 1, "ERR COUNT must be a positive integer")
	} else if len(c.Args) != 2 {
		err = command.ErrSyntax
	}
	if err != nil {
		return err
	}
	r := redrive{call: c, full: map[string]error{}}
	if r.letters, err = find(c, c.Args[1]); err != nil {
		return err
	}
	remaining := int64(0)
	if s := r.letters; s != nil {
		count = min(count, maxRedriven, s.live.entries)
		if c.Yields(count*redriveWork + min(s.live.entries-count, maxPassed)*passWork) {
			return nil
		}
		r.run(count)
		remaining = s.live.entries
	}
	c.Out.Map(4)
	c.Out.Field("returned").Int(r.returned)
	c.Out.Field("appended").Int(r.appended)
	c.Out.Field("remaining").Int(remaining)
	writeText(c.Out.Field("problem"), r.firstRefusal)
	return nil
}

func (r *redrive) run(count int64) {
	c, s := r.call, r.letters
	var done []entryID
	passed := 0
	for e := range s.ascending(everything()) {
		if int64(len(done)) == count || passed == maxPassed || c.Work >= command.WorkBudget {
			break
		}
		c.Work += command.WorkOfBytes(int(e.bodyBytes))
		if err := r.handBack(s.body(e)); err == nil {
			done, c.Work = append(done, e.id), c.Work+redriveWork
		} else if passed, c.Work = passed+1, c.Work+passWork; r.firstRefusal == "" {
			r.firstRefusal = fmt.Sprintf("%s stays: %s", e.id.appendText(nil), explanation(err))
		}
	}
	s.removeEach(done)
	s.saveRemoval(c, int64(len(done)))
}
