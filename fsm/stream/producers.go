package stream

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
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
type fingerprint [idBytes]byte

func fingerprintOf(parts ...[]byte) fingerprint {
	sum := sha256.Sum256(wire.AppendList(nil, parts))
	return fingerprint(sum[:idBytes])
}

// producers is what a stream remembers for IDMP, for the length of one command.
type producers struct {
	stream *stream

	rememberSeconds, rememberCount int64
	remembered, added, repeated    int64
	// byAge has each producer once, under the time and the serial number of an
	// idempotent ID that is no newer than its oldest.
	byAge idSet
}

func (s *stream) producers() *producers {
	ps := &producers{stream: s, rememberSeconds: defaultRememberSeconds, rememberCount: defaultRememberCount}
	ps.byAge = newIDSet(s.tx, s.prefix.With('I', 't'), idBytes)
	if record := s.tx.Get(s.prefix.With('i')); record != nil {
		r := wire.NewReader(record)
		ps.rememberSeconds, ps.rememberCount, ps.remembered, ps.added, ps.repeated = r.Int(), r.Int(), r.Int(), r.Int(), r.Int()
		ps.byAge.read(r)
		store.Check(r.Err())
	}
	return ps
}

func (ps *producers) save() {
	var b []byte
	for _, n := range []int64{ps.rememberSeconds, ps.rememberCount, ps.remembered, ps.added, ps.repeated} {
		b = wire.AppendInt(b, n)
	}
	ps.stream.tx.Set(ps.stream.prefix.With('i'), ps.byAge.appendTo(b))
}

func (ps *producers) writeCounters(out *resp.Writer) {
	out.Field("idmp-duration").Int(ps.rememberSeconds)
	out.Field("idmp-maxsize").Int(ps.rememberCount)
	out.Field("pids-tracked").Int(ps.byAge.count)
	out.Field("iids-tracked").Int(ps.remembered)
	out.Field("iids-added").Int(ps.added)
	out.Field("iids-duplicates").Int(ps.repeated)
}

func (ps *producers) key(kind byte, of []byte) store.Key {
	return ps.stream.prefix.With('I', kind).With(of...)
}

// A producer's ids are keyed by serial number and time, so they are oldest first.
type producer struct {
	*producers
	name fingerprint
	ids  idSet
}

func (ps *producers) producer(name fingerprint) *producer {
	p := &producer{ps, name, newIDSet(ps.stream.tx, ps.key('q', name[:]), idBytes)}
	if record := ps.stream.tx.Get(ps.key('p', name[:])); record != nil {
		p.ids.read(wire.NewReader(record))
	}
	return p
}

func (p *producer) store() {
	if key := p.key('p', p.name[:]); p.ids.count == 0 {
		p.stream.tx.Delete(key)
	} else {
		p.stream.tx.Set(key, p.ids.appendTo(nil))
	}
}

func (p *producer) oldest() (age entryID) { return entryID{p.ids.lowest.seq, p.ids.lowest.ms} }

func (p *producer) forgetOldest() {
	token, _ := p.ids.get(p.ids.lowest)
	p.stream.tx.Delete(p.key('k', token))
	p.ids.remove(p.ids.lowest)
	p.remembered--
}

func (ps *producers) forgetMillis(age entryID) int64 { return int64(age.ms) + 1000*ps.rememberSeconds }

// setAlarm keeps to whole seconds, so that a busy stream is tended in batches and
// two alarms soon become one.
func (ps *producers) setAlarm(c *command.Call, millis int64) {
	keyspace.Of(c).SetAlarm(keyspace.Value{Type: keyspace.Stream, Prefix: ps.stream.prefix}, millis+999-(millis+999)%1000)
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
		taken, o.token = 3, args[2]
	case len(args) > 1 && command.Is(args[0], "idmpauto"):
		taken, name = 2, "IDMPAUTO"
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

// An attempt is one idempotent XADD.
type attempt struct {
	*producers
	producerName, token fingerprint
}

func (ps *producers) attempt(o idempotence, fields [][]byte) *attempt {
	parts := [][]byte{o.token}
	if o.token == nil {
		// The order of the fields does not count: a client may keep them in a hash table.
		for pair := range slices.Chunk(fields, 2) {
			field := fingerprintOf(pair...)
			parts = append(parts, field[:])
		}
		slices.SortFunc(parts, bytes.Compare)
	}
	return &attempt{ps, fingerprintOf(o.producer), fingerprintOf(append(parts, o.producer)...)}
}

// repeats returns the ID of the entry that an earlier attempt made.
func (a *attempt) repeats() (id entryID, repeated bool) {
	record := a.stream.tx.Get(a.key('k', a.token[:]))
	if record == nil {
		return id, false
	}
	a.repeated++
	a.save()
	return readID(wire.NewReader(record)), true
}

func (a *attempt) remember(c *command.Call, id entryID) {
	p := a.producer(a.producerName)
	isNew := p.ids.count == 0
	a.added++
	a.remembered++
	a.stream.tx.Set(a.key('k', a.token[:]), id.appendVarints(nil))
	if p.ids.put(entryID{uint64(a.added), uint64(max(0, c.NowMillis()))}, a.token[:]); p.ids.count > a.rememberCount {
		p.forgetOldest()
	}
	if isNew {
		if a.byAge.put(p.oldest(), p.name[:]); a.byAge.count == 1 {
			a.setAlarm(c, a.forgetMillis(p.oldest()))
		}
	}
	p.store()
	a.save()
}

// forgetOldIDs is a stream's keyspace.Behaviour.Tend.
func forgetOldIDs(c *command.Call, v keyspace.Value, room int64) (work int64) {
	ps := newStream(c.Tx, v.Prefix).producers()
	if ps.byAge.count == 0 {
		return 0
	}
	due := func(age entryID) bool { return ps.forgetMillis(age) <= c.NowMillis() }
	for ; ps.byAge.count > 0 && due(ps.byAge.lowest) && work < room; work++ {
		name, _ := ps.byAge.get(ps.byAge.lowest)
		p := ps.producer(fingerprint(name))
		for ps.byAge.remove(ps.byAge.lowest); p.ids.count > 0 && due(p.oldest()) && work < room; work++ {
			p.forgetOldest()
		}
		if p.store(); p.ids.count > 0 {
			ps.byAge.put(p.oldest(), p.name[:])
		}
	}
	if ps.save(); ps.byAge.count > 0 {
		ps.setAlarm(c, ps.forgetMillis(ps.byAge.lowest))
	}
	return work
}

func xcfgset(c *command.Call) error {
	s, err := mustFind(c, c.Args[1])
	if err != nil {
		return err
	}
	ps := s.producers()
	settings := []idmpSetting{{"IDMP-DURATION", "seconds", 86_400, &ps.rememberSeconds, 0}, {"IDMP-MAXSIZE", "entries", 10_000, &ps.rememberCount, 0}}
	if err := parseSettings(c.Args[2:], settings); err != nil {
		return err
	}
	changed := false
	for _, setting := range settings {
		if setting.wanted != 0 && setting.wanted != *setting.value {
			*setting.value, changed = setting.wanted, true
		}
	}
	if changed {
		if ps.remembered > 0 {
			s.clear(s.prefix.With('I'))
		}
		ps.remembered, ps.byAge = 0, idSet{}
		ps.save()
	}
	c.Out.OK()
	return nil
}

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
		if s.wanted, err = command.Int(pair[1]); err != nil {
			return err
		} else if s.wanted < 1 || s.wanted > s.most {
			return command.Errorf("ERR %s must be between 1 and %d %s", s.name, s.most, s.unit)
		}
	}
	return nil
}
