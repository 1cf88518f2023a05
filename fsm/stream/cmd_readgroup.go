package stream

import "quorill/fsm/command"

// A groupRead is one stream's part of an XREADGROUP.
type groupRead struct {
	key   []byte
	group *group
	// after is where a history read starts. As in Redis, maxID asks for new entries.
	after entryID
	count int64 // zero for no limit
	found *entryList
}

func (r *groupRead) history() bool { return r.after != maxID() }

func planGroupReads(c *command.Call, r *readRequest) ([]groupRead, error) {
	reads := make([]groupRead, len(r.keys))
	// A key named twice must share one copy of its group.
	groups := map[string]*group{}
	for i, key := range r.keys {
		if groups[string(key)] == nil {
			s, err := find(c, key)
			if err != nil {
				return nil, err
			}
			groups[string(key)] = s.group(r.group)
		}
		read := groupRead{key: key, group: groups[string(key)], after: maxID(), count: r.count}
		var err error
		switch id := string(r.ids[i]); {
		case read.group == nil:
			err = command.Errorf("%s in XREADGROUP with GROUP option", noKeyOrGroup(key, r.group))
		case id == "$" || id == "+":
			err = command.Errorf("ERR The %s ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id)
		case id != ">":
			read.after, err = parseID(r.ids[i], 0)
		}
		if err != nil {
			return nil, err
		}
		if !read.history() && read.count == 0 {
			read.count = int64(max(1, min(command.DefaultReadCount, command.WorkBudget/len(r.keys))))
		}
		reads[i] = read
	}
	return reads, command.CheckName("consumer", r.consumer)
}

// readWork bounds the entries that reads would deliver. It counts them only where
// the bound that COUNT gives could pass enough.
func readWork(reads []groupRead, r *readRequest, enough int64) (work int64) {
	for _, read := range reads {
		switch {
		case read.count > 0 && read.count <= enough/int64(len(reads)):
			work += read.count
		case !read.history() && r.claims:
			work += atMost(read.count, read.group.lag()+read.group.pending.count)
		case !read.history() && read.group.policy != nil:
			work += atMost(read.count, read.group.lag()+read.group.policy.released.count)
		case !read.history():
			work += atMost(read.count, read.group.lag())
		default:
			if number, found := read.group.consumerNumber(r.consumer); found {
				work += atMost(read.count, read.group.readConsumer(number).pending.count)
			}
		}
	}
	return work
}

func xreadgroup(c *command.Call) error {
	r, err := parseRead(c, true)
	if err != nil {
		return err
	}
	reads, err := planGroupReads(c, &r)
	if err != nil {
		return err
	}
	if work := readWork(reads, &r, min(command.WorkBudget, c.WorkRoom)); work > command.WorkBudget {
		return command.Limitf("ERR this read would deliver more than the limit of %d entries; read in steps with a smaller COUNT", command.WorkBudget)
	} else if c.Yields(min(command.WorkBudget, work+indexWork(reads, &r))) {
		return nil
	}
	var answering []groupRead
	heldBytes, dueMillis := 0, int64(never)
	for _, read := range reads {
		reader := read.group.seeConsumer(r.consumer, c.NowMillis())
		read.found = newEntryList(c, heldBytes)
		switch {
		case read.history():
			read.redeliver(reader, c.NowMillis())
			r.claims = false // for the later streams too, as in Redis
		case r.claims:
			// In this order, or CLAIM 0 would take again what has just been delivered.
			dueMillis = min(dueMillis, read.claimIdle(c, reader, r.minIdleMillis), read.deliverReleased(c, reader, &r))
			read.deliverNew(reader, c.NowMillis(), r.noAck, new(history))
		default:
			dueMillis = min(dueMillis, read.deliverReleased(c, reader, &r))
			read.deliverNew(reader, c.NowMillis(), r.noAck, nil)
		}
		read.group.save()
		c.Work += read.found.n
		if heldBytes = read.found.heldBytes(); read.history() || read.found.n > 0 {
			answering = append(answering, read)
		}
	}
	if len(answering) == 0 {
		if r.nothing(c, c.Args); c.Wait != nil && dueMillis != never {
			c.Wait.DueMillis = dueMillis
		}
		return nil
	}
	startStreams(c.Out, len(answering))
	for _, read := range answering {
		startStream(c.Out, read.key)
		read.found.write()
	}
	return nil
}

// indexWork is what it takes to bring the groups' pending entries into idle order.
func indexWork(reads []groupRead, r *readRequest) (work int64) {
	for _, read := range reads {
		if r.claims && !read.history() && read.group.indexedTo != maxID() {
			work += read.group.pending.count
		}
	}
	return work
}

// claimIdle delivers pending entries, idlest first. If there is none to deliver, it
// returns when there may be.
func (r *groupRead) claimIdle(c *command.Call, reader *consumer, minIdleMillis int64) (dueMillis int64) {
	g, now := r.group, c.NowMillis()
	idle, dueMillis := g.idlest(c, minIdleMillis, r.count)
	for _, d := range idle {
		e, _ := g.stream.entry(d.id)
		r.found.add(g.stream, e, &history{idleMillis(d.timeMillis, now), d.count})
		g.deliver(d.id, reader, now, g.oneMore(d.count))
		reader.activeMillis = now
	}
	return dueMillis
}

func (r *groupRead) deliverNew(reader *consumer, nowMillis int64, noAck bool, h *history) {
	g := r.group
	if r.found.n == r.count {
		return
	}
	for e := range g.stream.ascending(after(g.lastDelivered)) {
		g.advance(e.id)
		if noAck {
			g.hasLetGo = true
		} else {
			g.deliver(e.id, reader, nowMillis, 1)
			reader.activeMillis = nowMillis
		}
		if r.found.add(g.stream, e, h); r.found.n == r.count {
			return
		}
	}
}

func (r *groupRead) redeliver(reader *consumer, nowMillis int64) {
	g := r.group
	for d := range g.deliveries(after(r.after), reader) {
		if e, live := g.stream.entry(d.id); live {
			// A worker that dies of an entry and rereads it at each start must not put off
			// its last timeout for ever.
			if !g.policy.usedUp(d.count) {
				d.timeMillis = nowMillis
			}
			g.deliver(d.id, reader, d.timeMillis, g.oneMore(d.count))
			r.found.add(g.stream, e, nil)
		} else {
			r.found.addDeleted(d.id)
		}
		if r.found.n == r.count {
			return
		}
	}
}
