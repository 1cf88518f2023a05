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
func readWork(reads []groupRead, consumer []byte, enough int64) (work int64) {
	for _, read := range reads {
		switch {
		case read.count > 0 && read.count <= enough/int64(len(reads)):
			work += read.count
		case !read.history():
			work += atMost(read.count, read.group.lag())
		default:
			if number, found := read.group.consumerNumber(consumer); found {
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
	if work := readWork(reads, r.consumer, min(command.WorkBudget, c.WorkRoom)); work > command.WorkBudget {
		return command.Errorf("ERR this read would deliver more than the limit of %d entries; read in steps with a smaller COUNT", command.WorkBudget)
	} else if c.Yields(work) {
		return nil
	}
	var answering []groupRead
	heldBytes := 0
	for _, read := range reads {
		reader := read.group.seeConsumer(r.consumer, c.NowMillis())
		read.found = newEntryList(c, heldBytes)
		if read.history() {
			read.redeliver(reader, c.NowMillis())
		} else {
			read.deliverNew(reader, c.NowMillis(), r.noAck)
		}
		read.group.save()
		c.Work += read.found.n
		if heldBytes = read.found.heldBytes(); read.history() || read.found.n > 0 {
			answering = append(answering, read)
		}
	}
	if len(answering) == 0 {
		r.nothing(c, c.Args)
		return nil
	}
	startStreams(c.Out, len(answering))
	for _, read := range answering {
		startStream(c.Out, read.key)
		read.found.write()
	}
	return nil
}

func (r *groupRead) deliverNew(reader *consumer, nowMillis int64, noAck bool) {
	g := r.group
	for e := range g.stream.ascending(after(g.lastDelivered)) {
		g.advance(e.id)
		if !noAck {
			g.deliver(e.id, reader, nowMillis, 1)
			reader.activeMillis = nowMillis
		}
		if r.found.add(g.stream, e); r.found.n == r.count {
			return
		}
	}
}

func (r *groupRead) redeliver(reader *consumer, nowMillis int64) {
	g := r.group
	for d := range g.deliveries(after(r.after), reader) {
		if e, live := g.stream.entry(d.id); live {
			g.deliver(d.id, reader, nowMillis, d.count+1)
			r.found.add(g.stream, e)
		} else {
			r.found.addDeleted(d.id)
		}
		if r.found.n == r.count {
			return
		}
	}
}
