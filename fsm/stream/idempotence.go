package stream

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

const (
	defaultRememberSeconds = 100
	// Redis's default of 100 would not cover one pipeline that is sent again.
	defaultRememberCount = 10_000
)

// A fingerprint stands for names of any length. Nobody can find two that share one.
type fingerprint [paged.IDBytes]byte

func fingerprintOf(parts ...[]byte) fingerprint {
	sum := sha256.Sum256(wire.AppendList(nil, parts))
	return fingerprint(sum[:paged.IDBytes])
}

// producers is what a stream remembers for IDMP, for the length of one command. Its record is:
//
//	rememberSeconds | rememberCount | remembered | added | repeated | counters of byAge
type producers struct {
	tx     *store.Tx
	prefix store.Key

	rememberSeconds, rememberCount int64
	// These count idempotent IDs: those stored now, those ever stored, and those sent again.
	remembered, added, repeated int64
	// byAge has each producer once, under the time and the serial number of an idempotent ID that is
	// no newer than its oldest.
	byAge paged.Map
}

func loadProducers(tx *store.Tx, prefix store.Key) *producers {
	ps := &producers{tx: tx, prefix: prefix, rememberSeconds: defaultRememberSeconds, rememberCount: defaultRememberCount}
	ps.byAge = paged.NewMap(tx, prefix.With('I', 't'), paged.IDBytes)
	if record := tx.Get(prefix.With('i')); record != nil {
		r := wire.NewReader(record)
		ps.rememberSeconds = r.Int()
		ps.rememberCount = r.Int()
		ps.remembered = r.Int()
		ps.added = r.Int()
		ps.repeated = r.Int()
		ps.byAge.ReadCounters(r)
		store.Check(r.Err())
	}
	return ps
}

func (ps *producers) save() {
	var b []byte
	for _, n := range []int64{ps.rememberSeconds, ps.rememberCount, ps.remembered, ps.added, ps.repeated} {
		b = wire.AppendInt(b, n)
	}
	ps.tx.Set(ps.prefix.With('i'), ps.byAge.AppendCounters(b))
}

func (ps *producers) writeCounters(out *resp.Writer) {
	out.Field("idmp-duration").Int(ps.rememberSeconds)
	out.Field("idmp-maxsize").Int(ps.rememberCount)
	out.Field("pids-tracked").Int(ps.byAge.Len())
	out.Field("iids-tracked").Int(ps.remembered)
	out.Field("iids-added").Int(ps.added)
	out.Field("iids-duplicates").Int(ps.repeated)
}

func (ps *producers) key(kind byte, of []byte) store.Key {
	return ps.prefix.With('I', kind).With(of...)
}

// A producer is one client of IDMP. Its record holds the counters of ids, which maps the serial number
// and the time of each idempotent ID, oldest first, to its fingerprint.
type producer struct {
	*producers
	name fingerprint
	ids  paged.Map
}

func (ps *producers) producer(name fingerprint) *producer {
	p := &producer{ps, name, paged.NewMap(ps.tx, ps.key('q', name[:]), paged.IDBytes)}
	if record := ps.tx.Get(ps.key('p', name[:])); record != nil {
		p.ids.ReadCounters(wire.NewReader(record))
	}
	return p
}

func (p *producer) saveProducer() {
	if key := p.key('p', p.name[:]); p.ids.Len() == 0 {
		p.tx.Delete(key)
	} else {
		p.tx.Set(key, p.ids.AppendCounters(nil))
	}
}

// oldest returns the producer's key in byAge.
func (p *producer) oldest() (age paged.ID) {
	lowest := p.ids.Lowest()
	return paged.ID{Major: lowest.Minor, Minor: lowest.Major}
}

func (p *producer) forgetOldest() {
	token, _ := p.ids.Get(p.ids.Lowest())
	p.tx.Delete(p.key('k', token))
	p.ids.Remove(p.ids.Lowest())
	p.remembered--
}

func (ps *producers) forgetMillis(age paged.ID) int64 {
	return int64(age.Major) + 1000*ps.rememberSeconds
}

// setTimer rounds up to whole seconds, so that a busy stream forgets in batches, and two timers soon
// become one.
func (ps *producers) setTimer(c *command.Call, dueMillis int64) {
	t := keyspace.Timer{Value: keyspace.Value{Type: keyspace.Stream, Prefix: ps.prefix}, Part: keyspace.WholeValue}
	keyspace.Of(c).AddTimer(t, dueMillis+999-(dueMillis+999)%1000)
}

// idempotence is XADD's IDMP or IDMPAUTO.
type idempotence struct {
	// token is nil for IDMPAUTO.
	producer, token []byte
}

func (o *idempotence) given() bool { return o.producer != nil }

// parse reads the option that args start with, and returns how many it took.
func (o *idempotence) parse(args [][]byte) (taken int, err error) {
	name := "IDMP"
	switch {
	case len(args) > 2 && command.Is(args[0], name):
		taken = 3
		o.token = args[2]
	case len(args) > 1 && command.Is(args[0], "idmpauto"):
		taken = 2
		name = "IDMPAUTO"
	default:
		return 0, nil
	}
	switch {
	case o.given():
		err = command.Error("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		err = command.Errorf("ERR syntax error, %s requires a non-empty producer ID", name)
	case taken == 3 && len(o.token) == 0:
		err = command.Error("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	o.producer = args[1]
	return taken, err
}

// An Attempt is one idempotent XADD or Q.ADD.
type Attempt struct {
	*producers
	producerName, token fingerprint
}

func (ps *producers) attempt(o idempotence, fields [][]byte) *Attempt {
	parts := [][]byte{o.token}
	if o.token == nil {
		// The order of the fields does not count: a client may keep them in a hash table.
		for pair := range slices.Chunk(fields, 2) {
			field := fingerprintOf(pair...)
			parts = append(parts, field[:])
		}
		slices.SortFunc(parts, bytes.Compare)
	}
	return &Attempt{ps, fingerprintOf(o.producer), fingerprintOf(append(parts, o.producer)...)}
}

// AttemptDelayed is for an entry that is to be added later. Its token matches none of XADD's, since what is
// remembered for it is not an entry's ID.
func (s *Stream) AttemptDelayed(producer, token []byte) *Attempt {
	return &Attempt{loadProducers(s.Tx, s.Prefix), fingerprintOf(producer), fingerprintOf([]byte("delayed"), token, producer)}
}

// Repeats returns the ID of the entry that an earlier attempt made, if any, and counts the duplicate.
func (a *Attempt) Repeats() (id paged.ID, repeated bool) {
	record := a.tx.Get(a.key('k', a.token[:]))
	if record == nil {
		return id, false
	}
	a.repeated++
	a.save()
	return paged.ReadID(wire.NewReader(record)), true
}

// Remember records the entry that the attempt made.
func (a *Attempt) Remember(c *command.Call, id paged.ID) {
	p := a.producer(a.producerName)
	isNew := p.ids.Len() == 0
	a.added++
	a.remembered++
	a.tx.Set(a.key('k', a.token[:]), id.AppendVarints(nil))
	p.ids.Put(paged.ID{Major: uint64(a.added), Minor: uint64(max(0, c.NowMillis()))}, a.token[:])
	if p.ids.Len() > a.rememberCount {
		p.forgetOldest()
	}
	if isNew {
		a.byAge.Put(p.oldest(), p.name[:])
		if a.byAge.Len() == 1 {
			a.setTimer(c, a.forgetMillis(p.oldest()))
		}
	}
	p.saveProducer()
	a.save()
}

// OnTimer answers the timer of a stream as a whole, which forgets old idempotent IDs as far as room
// goes. The stream may have been deleted since.
func OnTimer(c *command.Call, t keyspace.Timer, room int64) (work int64) {
	ps := loadProducers(c.Tx, t.Value.Prefix)
	if ps.byAge.Len() == 0 {
		return 0
	}
	due := func(age paged.ID) bool { return ps.forgetMillis(age) <= c.NowMillis() }
	for ps.byAge.Len() > 0 && due(ps.byAge.Lowest()) && work < room {
		name, _ := ps.byAge.Get(ps.byAge.Lowest())
		p := ps.producer(fingerprint(name))
		ps.byAge.Remove(ps.byAge.Lowest())
		for p.ids.Len() > 0 && due(p.oldest()) && work < room {
			p.forgetOldest()
			work++
		}
		p.saveProducer()
		if p.ids.Len() > 0 {
			ps.byAge.Put(p.oldest(), p.name[:])
		}
		work++
	}
	ps.save()
	if ps.byAge.Len() > 0 {
		ps.setTimer(c, ps.forgetMillis(ps.byAge.Lowest()))
	}
	return work
}

func xcfgset(l Layer, c *command.Call) error {
	s, err := MustFind(l, c, c.Args[1])
	if err != nil {
		return err
	}
	ps := loadProducers(s.Tx, s.Prefix)
	settings := []idmpSetting{
		{name: "IDMP-DURATION", unit: "seconds", most: 86_400, value: &ps.rememberSeconds},
		{name: "IDMP-MAXSIZE", unit: "entries", most: 10_000, value: &ps.rememberCount},
	}
	if err := parseSettings(c.Args[2:], settings); err != nil {
		return err
	}
	changed := false
	for _, setting := range settings {
		if setting.wanted != 0 && setting.wanted != *setting.value {
			*setting.value = setting.wanted
			changed = true
		}
	}
	if changed {
		if ps.remembered > 0 {
			s.DeletePrefix(s.Prefix.With('I'))
		}
		ps.remembered = 0
		ps.byAge = paged.Map{}
		ps.save()
	}
	c.Out.OK()
	return nil
}

// An idmpSetting is one option of XCFGSET. wanted is zero unless the option was given.
type idmpSetting struct {
	name, unit string
	most       int64
	value      *int64
	wanted     int64
}

func parseSettings(args [][]byte, settings []idmpSetting) (err error) {
	if len(args) == 0 {
		return command.Error("ERR At least one parameter must be specified")
	}
	for pair := range slices.Chunk(args, 2) {
		at := slices.IndexFunc(settings, func(s idmpSetting) bool { return command.Is(pair[0], s.name) })
		if at < 0 || len(pair) < 2 {
			return command.ErrSyntax
		}
		s := &settings[at]
		if s.wanted != 0 {
			return command.Errorf("ERR %s specified multiple times", s.name)
		}
		s.wanted, err = command.Int(pair[1])
		if err != nil {
			return err
		}
		if s.wanted < 1 || s.wanted > s.most {
			return command.Errorf("ERR %s must be between 1 and %d %s", s.name, s.most, s.unit)
		}
	}
	return nil
}
