package fsm

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

type waiterID struct {
	origin  Origin
	request uint64
}

// A waiter is a blocked write, such as BLPOP. It is part of the
// state, so the command that feeds it serves it, in the same log entry and in
// the same order on every replica.
type waiter struct {
	waiterID
	seniority uint64
	command   Commands
	lane      string
	keys      []command.Key
}

func (w *waiter) key() store.Key { return waitersPrefix().WithNumbers(uint64(w.origin), w.request) }

func (w *waiter) encode() []byte {
	b := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, uint64(w.origin)), w.request), w.seniority)
	b = wire.AppendBytes(w.command.AppendTo(b), w.lane)
	for _, key := range w.keys {
		b = wire.AppendBytes(b, key.Name)
	}
	return b
}

func olderFirst(a, b *waiter) int {
	return cmp.Or(cmp.Compare(a.seniority, b.seniority), cmp.Compare(a.origin, b.origin), cmp.Compare(a.request, b.request))
}

// waiters indexes the stored waiters in memory.
type waiters struct {
	byID map[waiterID]*waiter
	// lanes holds, for each key and lane, the waiters oldest first.
	lanes map[command.Key]map[string][]*waiter
}

func loadWaiters(tx *store.Tx) *waiters {
	ws := &waiters{byID: map[waiterID]*waiter{}, lanes: map[command.Key]map[string][]*waiter{}}
	for _, record := range tx.Scan(waitersPrefix(), waitersPrefix().End()) {
		r := wire.NewReader(bytes.Clone(record))
		w := &waiter{waiterID{Origin(r.Uint()), r.Uint()}, r.Uint(), ReadCommands(r), string(r.Bytes()), nil}
		for r.More() {
			w.keys = append(w.keys, command.Key{DB: w.command.DB, Name: string(r.Bytes())})
		}
		store.Check(r.Err())
		ws.add(w)
	}
	return ws
}

func (ws *waiters) add(w *waiter) {
	ws.byID[w.waiterID] = w
	for _, key := range w.keys {
		if ws.lanes[key] == nil {
			ws.lanes[key] = map[string][]*waiter{}
		}
		line := ws.lanes[key][w.lane]
		if at, present := slices.BinarySearchFunc(line, w, olderFirst); !present {
			ws.lanes[key][w.lane] = slices.Insert(line, at, w)
		}
	}
}

func (ws *waiters) remove(w *waiter) {
	delete(ws.byID, w.waiterID)
	for _, key := range w.keys {
		line := ws.lanes[key][w.lane]
		switch at, present := slices.BinarySearchFunc(line, w, olderFirst); {
		case !present:
		case len(line) > 1:
			ws.lanes[key][w.lane] = slices.Delete(line, at, at+1)
		case len(ws.lanes[key]) > 1:
			delete(ws.lanes[key], w.lane)
		default:
			delete(ws.lanes, key)
		}
	}
}

func (ws *waiters) oldestFirst() []*waiter {
	return slices.SortedFunc(maps.Values(ws.byID), olderFirst)
}

// keysIn returns, in order, the keys with waiters in the given databases.
func (ws *waiters) keysIn(dbs []int) (keys []command.Key) {
	for key := range ws.lanes {
		if slices.Contains(dbs, key.DB) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b command.Key) int { return cmp.Or(cmp.Compare(a.DB, b.DB), cmp.Compare(a.Name, b.Name)) })
	return keys
}

// park makes a command wait, and returns its place in line.
func (a *application) park(origin Origin, r Request, wait *command.Wait) (seniority uint64) {
	if seniority = r.Seniority; seniority == 0 {
		a.next.Waits++
		seniority = a.next.Waits
	}
	w := &waiter{waiterID{origin, r.ID}, seniority, Commands{DB: r.DB, Protocol: r.Protocol}, wait.Lane, wait.Keys}
	w.command.Add(wait.Args)
	a.waiters.add(w)
	a.alarms.set(wait.DueMillis, wait.Keys...)
	a.tx.Set(w.key(), w.encode())
	return seniority
}

func (a *application) unpark(w *waiter, kind OutcomeKind, reply *command.Reply) {
	a.waiters.remove(w)
	for _, key := range w.keys {
		if a.waiters.lanes[key] == nil {
			a.alarms.unset(key)
		}
	}
	a.tx.Delete(w.key())
	a.report(w.origin, Outcome{Kind: kind, Request: w.request, Reply: reply})
}

func (a *application) release(w *waiter) {
	a.unpark(w, Released, nil)
	a.leave(w)
}

func (a *application) leave(w *waiter) {
	args := wire.NewReader(w.command.Encoded).List(nil)
	if spec := a.table.Find(args[0]); spec.Leave != nil && a.next.Behaviour >= command.QueueService {
		spec.Leave(new(a.newCall(w.command.DB, args, command.NewReply(w.command.Protocol), false)))
	}
}

// A round serves the waiters that one command may have fed, and those that they feed.
type round struct {
	keys []command.Key
	// unfed spares a waiter on many keys a run for each of them.
	unfed map[*waiter]fruitlessRun
}

// A fruitlessRun saw what the first so many keys of a round had brought.
type fruitlessRun struct {
	keys      int
	dueMillis int64
}

func (a *application) serveWaiters(effects command.Effects) {
	r := round{keys: effects.Signalled}
	if len(effects.Emptied) > 0 {
		a.Emptied = append(a.Emptied, effects.Emptied...)
		r.keys = append(r.keys, a.waiters.keysIn(effects.Emptied)...)
	}
	for at := 0; at < len(r.keys); at++ {
		key := r.keys[at]
		if n := len(a.Changed); n == 0 || a.Changed[n-1] != key {
			a.Changed = append(a.Changed, key)
		}
		if a.waiters.lanes[key] != nil {
			a.serveKey(&r, at)
		}
	}
}

// serveKey runs a key's waiters oldest first. In each lane it stops at the first that
// finds nothing.
func (a *application) serveKey(r *round, at int) {
	key := r.keys[at]
	a.alarms.unset(key)
	var heads []*waiter
	for _, line := range a.waiters.lanes[key] {
		heads = append(heads, line[0])
	}
	for slices.SortFunc(heads, olderFirst); len(heads) > 0; {
		w := heads[0]
		heads = heads[1:]
		if run := r.unfed[w]; at < run.keys {
			a.alarms.set(run.dueMillis, key)
		} else if a.serve(r, w) && len(a.waiters.lanes[key][w.lane]) > 0 {
			next := a.waiters.lanes[key][w.lane][0]
			place, _ := slices.BinarySearchFunc(heads, next, olderFirst)
			heads = slices.Insert(heads, place, next)
		}
	}
}

// serve runs a waiter, and reports whether it has stopped waiting.
func (a *application) serve(r *round, w *waiter) bool {
	reply, counts := a.newReply(w.origin, w.command.Protocol), a.next.Behaviour >= command.AllQueues
	c := new(a.newCall(w.command.DB, wire.NewReader(w.command.Encoded).List(nil), reply, !counts || a.spent() < command.MaxLogEntryWork))
	c.Woken = true
	if a.call(c) {
		a.leave(w)
	}
	if counts {
		a.Work += int64(len(w.keys) - 1)
	}
	switch r.keys = append(r.keys, c.Signalled...); {
	case c.Wait != nil:
		if r.unfed == nil {
			r.unfed = map[*waiter]fruitlessRun{}
		}
		r.unfed[w] = fruitlessRun{len(r.keys), c.Wait.DueMillis}
		a.alarms.set(c.Wait.DueMillis, c.Wait.Keys...)
		return false
	case c.Yielded:
		a.release(w) // its origin sends it again
	default:
		a.unpark(w, Served, reply)
	}
	return true
}
