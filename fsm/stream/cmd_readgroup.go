package stream

import (
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// A groupRead is one stream's part of an XREADGROUP.
type groupRead struct {
	key   []byte
	group *Group
	// after is where a history read starts. As in Redis, paged.MaxID asks for new entries.
	after paged.ID
	count int64 // zero for no limit
	// claims is set if the CLAIM option applies to this stream.
	claims bool
	shares shares
	// newest is the highest ID that it may take from the backlog.
	newest paged.ID

	// found gathers the entries that are delivered.
	found *entryList
	// cutShort is set if an entry of the history was left for a batch of its own.
	cutShort bool
}

// history reports whether the read asks for the consumer's own pending entries, and not for new ones.
func (r *groupRead) history() bool { return r.after != paged.MaxID() }

// planGroupReads checks each stream's part of the request, and changes nothing.
func planGroupReads(l Layer, c *command.Call, r *readRequest) ([]groupRead, error) {
	reads := make([]groupRead, len(r.keys))
	// A key named twice must share one copy of its group.
	groups := map[string]*Group{}
	claims := r.claims
	for i, key := range r.keys {
		if groups[string(key)] == nil {
			s, err := Find(l, c, key)
			if err != nil {
				return nil, err
			}
			groups[string(key)] = s.Group(r.group)
		}
		read := groupRead{key: key, group: groups[string(key)], after: paged.MaxID(), newest: paged.MaxID(), count: r.count}
		var err error
		id := string(r.ids[i])
		switch {
		case read.group == nil:
			err = command.Errorf("%s in XREADGROUP with GROUP option", noKeyOrGroup(key, r.group))
		case id == "$" || id == "+":
			err = command.Errorf("ERR The %s ID is meaningless in the context of XREADGROUP: "+
				"you want to read the history of this consumer by specifying a proper ID, "+
				"or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id)
		case id != ">":
			read.after, err = ParseID(r.ids[i], 0)
		}
		if err != nil {
			return nil, err
		}
		if !read.history() && read.count == 0 {
			read.count = int64(max(1, min(command.DefaultReadCount, command.WorkBudget/len(r.keys))))
		}
		claims = claims && !read.history() // for the later streams too, as in Redis
		read.claims = claims
		read.shares = shares{read.count, read.count, read.count}
		reads[i] = read
	}
	return reads, command.CheckName("consumer", r.consumer)
}

// readWork returns an upper bound on the entries that reads would deliver. COUNT is bound enough if
// it keeps the total within enough; otherwise the entries are counted, which costs more.
func readWork(reads []groupRead, r *readRequest, enough int64) (work int64) {
	for _, read := range reads {
		switch {
		case read.count > 0 && read.count <= enough/int64(len(reads)):
			work += read.count
		case !read.history() && r.claims:
			work += atMost(read.count, read.group.Lag()+read.group.Pending.Len())
		case !read.history() && read.group.Policy != nil:
			work += atMost(read.count, read.group.Lag()+read.group.Policy.RetryCount())
		case !read.history():
			work += atMost(read.count, read.group.Lag())
		default:
			if number, found := read.group.Consumers.Number(r.consumer); found {
				work += atMost(read.count, read.group.Consumers.read(number).pending.Len())
			}
		}
	}
	return work
}

func xreadgroup(l Layer, c *command.Call) error {
	r, err := parseRead(c, true)
	if err != nil {
		return err
	}
	reads, err := planGroupReads(l, c, &r)
	if err != nil {
		return err
	}
	work := readWork(reads, &r, min(command.WorkBudget, c.WorkRoom))
	if work > command.WorkBudget {
		return command.Limitf("ERR this read would deliver more than the limit of %d entries; "+
			"read in steps with a smaller COUNT", command.WorkBudget)
	}
	if c.YieldIfOver(min(command.WorkBudget, work+indexWork(reads, &r))) {
		return nil
	}
	for i := range reads {
		reads[i].group.arrangeForRead(c)
	}
	dueMillis := int64(Never)
	mayTake := true
	isHistory := func(read groupRead) bool { return read.history() }
	if r.blocks && c.Gate != nil && !slices.ContainsFunc(reads, isHistory) {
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
	for i := range reads {
		reads[i].group.Keep()
	}
	answering := slices.DeleteFunc(reads, func(read groupRead) bool {
		// A history that was cut short is left out, since an empty one would say that there is no more.
		return read.found.n == 0 && (!read.history() || read.cutShort)
	})
	if len(answering) == 0 {
		r.replyOrWait(c, c.Args)
		if c.Wait != nil && dueMillis != Never {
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

// inDeliveryOrder puts first a read whose next retry must be delivered alone. Behind a busy stream it
// would never find the batch empty.
func inDeliveryOrder(c *command.Call, reads []groupRead) []*groupRead {
	order := make([]*groupRead, 0, len(reads))
	for i := range reads {
		read := &reads[i]
		mayRetry := len(reads) > 1 && !read.history() && read.shares.retries > 0
		if mayRetry && nextRetryComesAlone(read.group, c.NowMillis()) {
			order = slices.Insert(order, 0, read)
		} else {
			order = append(order, read)
		}
	}
	return order
}

// indexWork is what it takes to bring the groups' pending entries into idle order.
func indexWork(reads []groupRead, r *readRequest) (work int64) {
	for _, read := range reads {
		if r.claims && !read.history() && !read.group.Idle.Complete() {
			work += read.group.Pending.Len()
		}
	}
	return work
}
