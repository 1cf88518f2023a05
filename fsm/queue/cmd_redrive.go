package queue

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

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

// parseRedrive returns how many letters to hand back at most. ids is nil unless they are named.
func parseRedrive(c *command.Call) (count int64, ids []paged.ID, err error) {
	options := c.Args[2:]
	switch {
	case len(options) == 0:
		return maxRedriven, nil, nil
	case len(options) == 2 && command.Is(options[0], "count"):
		count, err = command.IntFrom(options[1], 1, "ERR COUNT must be a positive integer")
		return count, nil, err
	case len(options) < 2 || !command.Is(options[0], "ids") || c.Behaviour < command.SafeDelivery:
		return 0, nil, command.ErrSyntax
	}
	count, err = command.IntFrom(options[1], 1, "ERR the count after IDS must be a positive integer")
	switch {
	case err != nil:
		return 0, nil, err
	case count != int64(len(options)-2):
		return 0, nil, command.Error("ERR the count after IDS must be the number of IDs that follow")
	case count > maxRedriven:
		return 0, nil, command.Limitf("ERR IDS names more than the limit of %d dead letters", maxRedriven)
	}
	for _, arg := range options[2:] {
		id, err := stream.ParseID(arg, 0)
		if err != nil {
			return 0, nil, err
		}
		ids = append(ids, id)
	}
	slices.SortFunc(ids, paged.ID.Compare)
	return count, slices.Compact(ids), nil
}

func qredrive(c *command.Call) error {
	count, ids, err := parseRedrive(c)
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
		chosen := letters.Entries.Ascending(paged.All())
		mayRefuse := min(letters.Entries.Len()-count, maxRefused)
		if ids != nil {
			chosen = r.named(ids)
			mayRefuse = 0
		}
		if c.YieldIfOver(count*redriveWork + mayRefuse*refusalWork) {
			return nil
		}
		r.run(chosen, count)
		remaining = letters.Entries.Len()
	} else if ids != nil {
		r.refuse(ids[0], notFound)
	}
	c.Out.Map(4)
	c.Out.Field("returned").Int(r.returned)
	c.Out.Field("appended").Int(r.appended)
	c.Out.Field("remaining").Int(remaining)
	writeText(c.Out.Field("problem"), r.firstRefusal)
	return nil
}

const notFound = "is not there"

// refuse keeps the first reason why a letter was not handed back.
func (r *redrive) refuse(id paged.ID, why string) {
	if r.firstRefusal == "" {
		r.firstRefusal = fmt.Sprintf("%s %s", stream.AppendID(nil, id), why)
	}
}

// named yields those of the letters that exist.
func (r *redrive) named(ids []paged.ID) iter.Seq[paged.Entry] {
	return func(yield func(paged.Entry) bool) {
		for _, id := range ids {
			e, live := r.letters.Entries.Get(id)
			if !live {
				r.refuse(id, notFound)
			} else if !yield(e) {
				return
			}
		}
	}
}

// run hands back up to count of the chosen dead letters, which come oldest first, and deletes those.
func (r *redrive) run(chosen iter.Seq[paged.Entry], count int64) {
	c := r.call
	var done []paged.ID
	refused := 0
	for e := range chosen {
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
		r.refuse(e.ID, "stays: "+explanation(err))
	}
	r.letters.Delete(done)
	r.letters.SaveRemoval(int64(len(done)))
}

// handBack gives one dead letter back to the group that failed it, or says why it cannot.
func (r *redrive) handBack(body []byte) error {
	l, isLetter := parseDeadLetter(r.call.Behaviour, wire.NewReader(body).List(nil))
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
