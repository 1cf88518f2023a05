package stream

import (
	"math"

	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// A claim moves pending entries to one consumer, and gathers the reply.
type claim struct {
	minIdleMillis int64
	justID        bool
	timeMillis    int64
	retryCount    int64 // negative to count this delivery

	call     *command.Call
	group    *Group
	claimant *Consumer
	ids      []paged.ID
	entries  *entryList
	batch    batch
}

// begin prepares a claim for the consumer that the command names.
func (cl *claim) begin(c *command.Call, g *Group) error {
	if err := command.CheckName("consumer", c.Args[3]); err != nil {
		return err
	}
	cl.call = c
	cl.group = g
	cl.entries = newEntryList(c, 0)
	cl.claimant = g.SeeConsumer(c.Args[3], c.NowMillis())
	return nil
}

func (cl *claim) idleEnough(d Delivery) bool {
	return d.idleFor(cl.minIdleMillis, cl.call.NowMillis())
}

// countsDelivery reports whether the claim adds to the delivery count, and so must keep to the policy.
func (cl *claim) countsDelivery() bool { return !cl.justID && cl.retryCount < 0 }

// tryAdd reports whether the entry may join the reply, and counts it if so.
func (cl *claim) tryAdd(d Delivery) bool {
	return !cl.countsDelivery() || cl.batch.tryAdd(cl.group.rules().IsLastChance(d.Count))
}

func (cl *claim) withholds(d Delivery) bool {
	return cl.countsDelivery() && cl.group.withholds(d)
}

func (cl *claim) take(e paged.Entry, deliveries int64) {
	if cl.retryCount >= 0 {
		deliveries = cl.retryCount
	} else if !cl.justID {
		deliveries = oneMore(cl.call, deliveries)
	}
	cl.group.Deliver(e.ID, cl.claimant, cl.timeMillis, deliveries)
	cl.claimant.ActiveMillis = cl.call.NowMillis()
	if cl.justID {
		cl.ids = append(cl.ids, e.ID)
	} else {
		cl.entries.add(cl.group.Stream, e, nil)
	}
}

func (cl *claim) writeClaimed() {
	if cl.justID {
		writeIDs(cl.call.Out, cl.ids)
	} else {
		cl.entries.write()
	}
}

type claimRequest struct {
	claim
	wanted []paged.ID
	force  bool
	lastID paged.ID
}

func parseClaim(args [][]byte, nowMillis int64) (r claimRequest, err error) {
	r.retryCount = -1
	r.timeMillis = nowMillis
	r.minIdleMillis, err = command.IntOr(args[0], "ERR Invalid min-idle-time argument for XCLAIM")
	args = args[1:]
	for len(args) > 0 {
		id, notID := ParseID(args[0], 0)
		if notID != nil {
			break
		}
		r.wanted = append(r.wanted, id)
		args = args[1:]
	}
	for len(args) > 0 && err == nil {
		taken := 2
		option := args[0]
		hasValue := len(args) > 1
		switch {
		case command.Is(option, "force"):
			taken = 1
			r.force = true
		case command.Is(option, "justid"):
			taken = 1
			r.justID = true
		case hasValue && command.Is(option, "idle"):
			r.timeMillis, err = command.IntOr(args[1], "ERR Invalid IDLE option argument for XCLAIM")
			r.timeMillis = nowMillis - r.timeMillis
		case hasValue && command.Is(option, "time"):
			r.timeMillis, err = command.IntOr(args[1], "ERR Invalid TIME option argument for XCLAIM")
		case hasValue && command.Is(option, "retrycount"):
			r.retryCount, err = command.IntOr(args[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case hasValue && command.Is(option, "lastid"):
			r.lastID, err = ParseID(args[1], 0)
		default:
			return r, command.Errorf("ERR Unrecognized XCLAIM option '%s'", command.Name(option))
		}
		args = args[taken:]
	}
	if r.timeMillis < 0 || r.timeMillis > nowMillis {
		r.timeMillis = nowMillis
	}
	return r, err
}

func xclaim(l Layer, c *command.Call) error {
	g, err := NamedGroup(l, c)
	if err != nil {
		return err
	}
	r, err := parseClaim(c.Args[4:], c.NowMillis())
	if err != nil {
		return err
	}
	if ok, err := affordsIDs(c, r.wanted, &g.Pending, &g.Stream.Entries); !ok {
		return err
	}
	if err := r.begin(c, g); err != nil {
		return err
	}
	if g.LastDelivered.Less(r.lastID) {
		g.jumpTo(r.lastID)
		g.progressed = true
	}
	for _, id := range r.wanted {
		d, pending := g.Delivery(id)
		e, live := g.Entry(id)
		switch {
		case pending && !live:
			g.dropDeleted(d)
		case pending && !r.idleEnough(d):
		// It stays with its consumer.
		case pending && r.withholds(d):
			g.withhold(d)
		case pending && r.tryAdd(d):
			r.take(e, d.Count)
		case !pending && live && r.force && !r.withholds(d):
			r.take(e, 1)
		}
	}
	g.SaveAfterFailures()
	signalClaimers(g)
	r.writeClaimed()
	return nil
}

const (
	// XAUTOCLAIM looks at this many pending entries for each that it may claim.
	autoClaimAttempts = 10
	// maxAutoClaimCount is the largest COUNT that Redis accepts.
	maxAutoClaimCount = math.MaxInt64 / paged.IDBytes
)

type autoClaimRequest struct {
	claim
	start paged.ID
	count int64
}

func parseAutoClaim(args [][]byte, nowMillis int64) (r autoClaimRequest, err error) {
	r.retryCount = -1
	r.timeMillis = nowMillis
	r.count = 100
	r.minIdleMillis, err = command.IntOr(args[0], "ERR Invalid min-idle-time argument for XAUTOCLAIM")
	if err != nil {
		return r, err
	}
	r.start, err = ParseStart(args[1])
	args = args[2:]
	for len(args) > 0 && err == nil {
		switch {
		case len(args) > 1 && command.Is(args[0], "count"):
			r.count, err = command.Int(args[1])
			if err != nil || r.count < 1 || r.count > maxAutoClaimCount {
				err = command.Error("ERR COUNT must be > 0")
			}
			args = args[2:]
		case command.Is(args[0], "justid"):
			r.justID = true
			args = args[1:]
		default:
			err = command.ErrSyntax
		}
	}
	return r, err
}

func xautoclaim(l Layer, c *command.Call) error {
	r, err := parseAutoClaim(c.Args[4:], c.NowMillis())
	if err != nil {
		return err
	}
	g, err := NamedGroup(l, c)
	if err != nil {
		return err
	}
	// Stopping at the budget loses nothing: the cursor says where to go on.
	attempts := min(r.count*autoClaimAttempts, command.WorkBudget)
	if !beforeFirstRelease(c) {
		attempts = min(attempts, command.MaxAutoClaimLooks)
	}
	if c.YieldIfOver(min(attempts, g.Pending.Len())) {
		return nil
	}
	if err := r.begin(c, g); err != nil {
		return err
	}
	var cursor paged.ID
	var deleted []paged.ID
	for d := range g.Deliveries(paged.From(r.start), nil) {
		if attempts == 0 || r.count == 0 {
			cursor = d.ID
			break
		}
		attempts--
		c.Work++
		e, live := g.Entry(d.ID)
		if !live {
			g.dropDeleted(d)
			deleted = append(deleted, d.ID)
			r.count--
			continue
		}
		if !r.idleEnough(d) {
			continue
		}
		if r.withholds(d) {
			g.withhold(d)
			continue
		}
		if !r.tryAdd(d) {
			cursor = d.ID
			break
		}
		r.take(e, d.Count)
		r.count--
	}
	g.SaveAfterFailures()
	c.Out.Array(3)
	writeID(c.Out, cursor)
	r.writeClaimed()
	writeIDs(c.Out, deleted)
	return nil
}
