package queue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

const (
	// maxRedriven is how many dead letters one call hands back. Each counts for redriveWork.
	maxRedriven = 10_000
	redriveWork = 2 * moveWork
	// maxRefused is how many that cannot be handed back one call looks at. Each counts for refusalWork.
	maxRefused  = 20_000
	refusalWork = moveWork / 2
)

// A redrive is one run of Q.REDRIVE. It holds one source stream at a time.
type redrive struct {
	call    *command.Call
	letters *stream.Stream

	// returned counts the entries whose original is still in its stream, and appended the others.
	returned, appended int64
	firstRefusal       string
	// full has the streams that have refused an entry in appendAnew, which is costly to find out.
	full map[string]error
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
	letters, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	r := redrive{call: c, letters: letters, full: map[string]error{}}
	remaining := int64(0)
	if letters != nil {
		count = min(count, maxRedriven, letters.Entries.Len())
		if c.YieldIfOver(count*redriveWork + min(letters.Entries.Len()-count, maxRefused)*refusalWork) {
			return nil
		}
		r.run(count)
		remaining = letters.Entries.Len()
	}
	c.Out.Map(4)
	c.Out.Field("returned").Int(r.returned)
	c.Out.Field("appended").Int(r.appended)
	c.Out.Field("remaining").Int(remaining)
	writeText(c.Out.Field("problem"), r.firstRefusal)
	return nil
}

// run hands back up to count dead letters, oldest first, and deletes those.
func (r *redrive) run(count int64) {
	c := r.call
	var done []paged.ID
	refused := 0
	for e := range r.letters.Entries.Ascending(paged.All()) {
		if int64(len(done)) == count || refused == maxRefused || c.Work >= command.WorkBudget {
			break
		}
		c.Work += command.WorkOfBytes(e.BodyBytes())
		err := r.handBack(r.letters.Entries.Body(e))
		if err == nil {
			done = append(done, e.ID)
			c.Work += redriveWork
			continue
		}
		refused++
		c.Work += refusalWork
		if r.firstRefusal == "" {
			r.firstRefusal = fmt.Sprintf("%s stays: %s", stream.AppendID(nil, e.ID), explanation(err))
		}
	}
	r.letters.Delete(done)
	r.letters.SaveRemoval(int64(len(done)))
}

// handBack makes one dead letter pending again for the group that failed it, or says why it cannot.
func (r *redrive) handBack(body []byte) error {
	l, isLetter := parseDeadLetter(wire.NewReader(body).List(nil))
	id, err := stream.ParseID(l.id, 0)
	if !isLetter || err != nil {
		return errors.New("it is not a dead letter")
	}
	if len(l.fields) == 0 {
		return errors.New("its entry had been deleted, so it has no fields")
	}
	g, err := r.source(l)
	if err != nil {
		return err
	}
	if r.call.Behaviour < command.SafeDelivery {
		return r.handBackInStream(g, id, l)
	}
	hasOriginal, err := g.Requeue(id, l.fields)
	if err != nil {
		return err
	}
	if hasOriginal {
		r.returned++
	} else {
		r.appended++
	}
	return nil
}

// source returns the group that failed a dead letter.
func (r *redrive) source(l deadLetter) (*stream.Group, error) {
	c := r.call
	if bytes.Equal(l.stream, r.letters.Name) {
		return nil, errors.New("it names this same stream as its source")
	}
	if c.MayUse != nil && !c.MayUse(l.stream) {
		return nil, errors.New("this user may not write to its stream")
	}
	c.Host.Expire(c, l.stream)
	s, _ := find(c, l.stream)
	g := s.Group(l.group)
	if g == nil {
		return nil, fmt.Errorf("there is no stream '%s' with a group '%s'", quoted(l.stream), quoted(l.group))
	}
	if g.Policy == nil {
		return nil, fmt.Errorf("group '%s' has no policy, and so would not deliver it", quoted(l.group))
	}
	return g, nil
}

// handBackInStream is the rule of release 0.1.0, by which its log entries are replayed. It nacks the
// original if that is still there, and otherwise appends the fields as a new entry.
func (r *redrive) handBackInStream(g *stream.Group, id paged.ID, l deadLetter) error {
	s := g.Stream
	// A stream that was made anew may have another entry under that ID.
	if e, live := s.Entries.Get(id); !live || !bytes.Equal(s.Entries.Body(e), wire.AppendList(nil, l.fields)) {
		return r.appendAnew(s, l.fields)
	}
	if d, pending := g.Delivery(id); !g.LastDelivered.Less(id) && (!pending || d.Nacked()) {
		g.Nack(id, 0)
		g.Save()
	}
	r.returned++
	return nil
}

// appendAnew ignores WHEN-FULL DROP, or a redrive could push out its own entries.
func (r *redrive) appendAnew(s *stream.Stream, fields [][]byte) error {
	retention := &policyOf(s).retention
	size := paged.SizeOf(fields)
	if err := cmp.Or(retention.checkSize(size), r.full[string(s.Name)]); err != nil {
		return err
	}
	drop := retention.drop
	retention.drop = false
	err := push(s, fields, size)
	retention.drop = drop
	r.full[string(s.Name)] = err
	if err == nil {
		retention.scheduleAging(s.Entries.Last())
		r.appended++
	}
	s.Save()
	return err
}
