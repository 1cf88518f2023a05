package stream

import (
	"slices"

	"quorill/fsm/command"
)

// A groupRead is one stream's part of an XREADGROUP.
type groupRead struct {
	key   []byte
	group *group
	// after is where a history read starts. As in Redis, maxID asks for new entries.
	after entryID
	count int64 // zero for no limit
	// claims is whether CLAIM holds for this stream.
	claims bool
	shares shares

	found *entryList
	// cutShort is set if an entry of the history was left for a batch of its own.
	cutShort bool
}

func (r *groupRead) history() bool { return r.after != maxID() }

func planGroupReads(c *command.Call, r *readRequest) ([]groupRead, error) {
	reads := make([]groupRead, len(r.keys))
	// A key named twice must share one copy of its group.
	groups, claims := map[string]*group{}, r.claims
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
		claims = claims && !read.history() // for the later streams too, as in Redis
		read.claims, read.shares = claims, shares{read.count, read.count, read.count}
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
	dueMillis := int64(never)
	mayTake := true
	if r.blocks && c.Gate != nil && !slices.ContainsFunc(reads, func(read groupRead) bool { return read.history() }) {
		for i := range reads {
			dueMillis = min(dueMillis, reads[i].askGate(c, &r))
		}
		mayTake = c.Gate.IsOpen()
	}
	var delivered batch
	heldBytes := 0
	for _, read := range inDeliveryOrder(c, reads) {
		if !mayTake {
			read.shares = shares{}
		}
		read.found = newEntryList(c, heldBytes)
		dueMillis = min(dueMillis, read.deliver(c, &r, &delivered))
		c.Work += read.found.n
		heldBytes = read.found.heldBytes()
	}
	answering := slices.DeleteFunc(reads, func(read groupRead) bool {
		// An empty history would say that there is no more of it.
		return read.found.n == 0 && (!read.history() || read.cutShort)
	})
	if len(answering) == 0 {
		r.nothing(c, c.Args)
		if c.Wait != nil && dueMillis != never {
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

// inDeliveryOrder puts first a read that has an entry to deliver alone. Behind a busy
// stream it would never find the batch empty.
func inDeliveryOrder(c *command.Call, reads []groupRead) []*groupRead {
	order := make([]*groupRead, 0, len(reads))
	for i := range reads {
		if len(reads) > 1 && !reads[i].history() && reads[i].shares.released > 0 && reads[i].group.nextReturnsAlone(c.NowMillis()) {
			order = slices.Insert(order, 0, &reads[i])
		} else {
			order = append(order, &reads[i])
		}
	}
	return order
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
