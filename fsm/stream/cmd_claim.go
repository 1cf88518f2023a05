package stream

import (
	"math"

	"quorill/fsm/command"
)

// A claim moves pending entries to one consumer, and gathers the reply.
type claim struct {
	minIdleMillis int64
	justID        bool
	timeMillis    int64
	retryCount    int64 // negative to count this delivery

	call     *command.Call
	group    *group
	claimant *consumer
	ids      []entryID
	entries  *entryList
	batch    batch
}

func (cl *claim) begin(c *command.Call, g *group) error {
	if err := command.CheckName("consumer", c.Args[3]); err != nil {
		return err
	}
	cl.call, cl.group, cl.entries = c, g, newEntryList(c, 0)
	cl.claimant = g.seeConsumer(c.Args[3], c.NowMillis())
	return nil
}

func (cl *claim) idleEnough(d delivery) bool {
	return d.idleFor(cl.minIdleMillis, cl.call.NowMillis())
}

// countsDelivery reports whether the claim must keep to MAX-DELIVERIES.
func (cl *claim) countsDelivery() bool { return !cl.justID && cl.retryCount < 0 }

func (cl *claim) admits(d delivery) bool {
	return !cl.countsDelivery() || cl.batch.admits(cl.group.isLastChance(d.count))
}

func (cl *claim) take(e entry, deliveries int64) {
	if cl.retryCount >= 0 {
		deliveries = cl.retryCount
	} else if !cl.justID {
		deliveries = cl.group.oneMore(deliveries)
	}
	cl.group.deliver(e.id, cl.claimant, cl.timeMillis, deliveries)
	cl.claimant.activeMillis = cl.call.NowMillis()
	if cl.justID {
		cl.ids = append(cl.ids, e.id)
	} else {
		cl.entries.add(cl.group.stream, e, nil)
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
	wanted []entryID
	force  bool
	lastID entryID
}

func parseClaim(args [][]byte, nowMillis int64) (r claimRequest, err error) {
	r.retryCount, r.timeMillis = -1, nowMillis
	r.minIdleMillis, err = command.IntOr(args[0], "ERR Invalid min-idle-time argument for XCLAIM")
	for args = args[1:]; len(args) > 0; args = args[1:] {
		id, notID := parseID(args[0], 0)
		if notID != nil {
			break
		}
		r.wanted = append(r.wanted, id)
	}
	for len(args) > 0 && err == nil {
		taken := 2
		switch option, hasValue := args[0], len(args) > 1; {
		case command.Is(option, "force"):
			taken, r.force = 1, true
		case command.Is(option, "justid"):
			taken, r.justID = 1, true
		case hasValue && command.Is(option, "idle"):
			r.timeMillis, err = command.IntOr(args[1], "ERR Invalid IDLE option argument for XCLAIM")
			r.timeMillis = nowMillis - r.timeMillis
		case hasValue && command.Is(option, "time"):
			r.timeMillis, err = command.IntOr(args[1], "ERR Invalid TIME option argument for XCLAIM")
		case hasValue && command.Is(option, "retrycount"):
			r.retryCount, err = command.IntOr(args[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case hasValue && command.Is(option, "lastid"):
			r.lastID, err = parseID(args[1], 0)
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

func xclaim(c *command.Call) error {
	g, err := namedGroup(c)
	if err != nil {
		return err
	}
	r, err := parseClaim(c.Args[4:], c.NowMillis())
	if err != nil {
		return err
	}
	if ok, err := affordsIDs(c, r.wanted, &g.pending, g.stream); !ok {
		return err
	}
	if err := r.begin(c, g); err != nil {
		return err
	}
	if g.lastDelivered.less(r.lastID) {
		g.jumpTo(r.lastID)
		g.hasLetGo = true
	}
	for _, id := range r.wanted {
		d, pending := g.delivery(id)
		switch e, live := g.entry(id); {
		case pending && !live:
			g.dropDeleted(d)
		case pending && (!r.idleEnough(d) || r.countsDelivery() && g.withholds(d)):
		case pending && r.admits(d):
			r.take(e, d.count)
		case !pending && live && r.force:
			r.take(e, 1)
		}
	}
	g.buryNow()
	g.save()
	g.signalClaimers(c)
	r.writeClaimed()
	return nil
}

const (
	// XAUTOCLAIM looks at this many pending entries for each that it may claim.
	autoClaimAttempts = 10
	// maxAutoClaimCount is the largest COUNT that Redis accepts.
	maxAutoClaimCount = math.MaxInt64 / idBytes
)

type autoClaimRequest struct {
	claim
	start entryID
	count int64
}

func parseAutoClaim(args [][]byte, nowMillis int64) (r autoClaimRequest, err error) {
	r.retryCount, r.timeMillis, r.count = -1, nowMillis, 100
	if r.minIdleMillis, err = command.IntOr(args[0], "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err != nil {
		return r, err
	}
	r.start, err = parseStart(args[1])
	for args = args[2:]; len(args) > 0 && err == nil; {
		switch {
		case len(args) > 1 && command.Is(args[0], "count"):
			if r.count, err = command.Int(args[1]); err != nil || r.count < 1 || r.count > maxAutoClaimCount {
				err = command.Error("ERR COUNT must be > 0")
			}
			args = args[2:]
		case command.Is(args[0], "justid"):
			r.justID, args = true, args[1:]
		default:
			err = command.ErrSyntax
		}
	}
	return r, err
}

func xautoclaim(c *command.Call) error {
	r, err := parseAutoClaim(c.Args[4:], c.NowMillis())
	if err != nil {
		return err
	}
	g, err := namedGroup(c)
	if err != nil {
		return err
	}
	// Stopping at the budget loses nothing: the cursor says where to go on.
	attempts := min(r.count*autoClaimAttempts, command.WorkBudget)
	if c.Behaviour >= command.FirstRelease {
		attempts = min(attempts, command.MaxAutoClaimLooks)
	}
	if c.Yields(min(attempts, g.pending.count)) {
		return nil
	}
	if err := r.begin(c, g); err != nil {
		return err
	}
	var cursor entryID
	var deleted []entryID
	for d := range g.deliveries(span{r.start, maxID()}, nil) {
		if attempts == 0 || r.count == 0 {
			cursor = d.id
			break
		}
		attempts--
		c.Work++
		e, live := g.entry(d.id)
		if !live {
			g.dropDeleted(d)
			deleted = append(deleted, d.id)
			r.count--
			continue
		}
		if !r.idleEnough(d) || r.countsDelivery() && g.withholds(d) {
			continue
		}
		if !r.admits(d) {
			cursor = d.id
			break
		}
		r.take(e, d.count)
		r.count--
	}
	g.buryNow()
	g.save()
	c.Out.Array(3)
	cursor.write(c.Out)
	r.writeClaimed()
	writeIDs(c.Out, deleted)
	return nil
}
