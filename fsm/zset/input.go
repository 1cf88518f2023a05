package zset

import (
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
	"quorill/fsm/paged"
	"quorill/fsm/store"
)

// plainScore is that of each member of a plain set.
const plainScore = 1

// An input is one key of a union, an intersection or a difference. It may be a plain set, which is stored
// as a paged.Dict. There can be very many inputs, so each is opened only when it is used.
type input struct {
	tx     *store.Tx
	value  keyspace.Value
	length int64
	weight float64
}

func findInput(c *command.Call, name []byte) (input, error) {
	in := input{tx: c.Tx, value: keyspace.Of(c).Lookup(name), weight: 1}
	switch in.value.Type {
	case keyspace.None:
	case keyspace.SortedSet:
		in.length = open(c.Tx, in.value).Len()
	case keyspace.Set:
		in.length = paged.OpenDict(c.Tx, in.value.Prefix).Len()
	default:
		return in, command.ErrWrongType
	}
	return in, nil
}

// members yields each name with its score.
func (in input) members() iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		switch in.value.Type {
		case keyspace.SortedSet:
			for it := range open(in.tx, in.value).Walk(0, int(upwards)) {
				if !yield(it.Name.Bytes(), ScoreOf(it.Order)) {
					return
				}
			}
		case keyspace.Set:
			for it := range paged.OpenDict(in.tx, in.value.Prefix).From(0) {
				if !yield(it.Name.Bytes(), plainScore) {
					return
				}
			}
		default: // a key that does not exist has no members
		}
	}
}

// A probe looks up a member in an input.
type probe func(name []byte) (score float64, found bool)

// probe opens an input that exists. The pages that it keeps count towards the memory of r.
func (in input) probe(r *result) probe {
	if in.value.Type == keyspace.Set {
		d := paged.OpenDict(in.tx, in.value.Prefix)
		r.hold(int(d.HeldBytes()))
		return func(name []byte) (float64, bool) {
			_, found := d.Get(name)
			return plainScore, found
		}
	}
	const maxKeptBytes = 16 << 10
	s := open(in.tx, in.value)
	r.hold(int(min(s.SizeBytes(), maxKeptBytes)))
	p := sortedProbe{input: in, sorted: s, result: r}
	return p.score
}

const (
	// A lookup in a large sorted set costs as much as gathering gatheredPerLookup of its members in order.
	gatheredPerLookup = 16
	// maxProbeBytes bounds the members that all the probes of a command gather.
	maxProbeBytes = 16 << 20
)

// A sortedProbe looks up members one by one, until it would have been cheaper to gather them all. Then it does
// that, if they fit.
type sortedProbe struct {
	input  input
	sorted *paged.Sorted
	result *result

	lookups int64
	scores  map[string]float64
}

func (p *sortedProbe) score(name []byte) (score float64, found bool) {
	p.lookups++
	if p.lookups == p.input.length/gatheredPerLookup {
		p.gather()
	}
	if p.scores == nil {
		order, found := p.sorted.OrderOf(name)
		return ScoreOf(order), found
	}
	p.result.meter.Charge(gatherWork + len(name)/meter.ReadBytesPerUnit)
	score, found = p.scores[string(name)]
	return score, found
}

func (p *sortedProbe) gather() {
	sizeBytes := p.sorted.SizeBytes() + p.input.length*memberOverheadBytes
	if p.result.probeBytes+sizeBytes > maxProbeBytes {
		return
	}
	p.result.probeBytes += sizeBytes
	p.scores = make(map[string]float64, p.input.length)
	for name, score := range p.input.members() {
		p.result.meter.Charge(gatherWork)
		p.scores[string(name)] = score
	}
}
