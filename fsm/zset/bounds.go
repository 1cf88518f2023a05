package zset

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"quorill/fsm/command"
)

// A rangeKind says what the two ends of a range are.
type rangeKind int

const (
	byRank rangeKind = iota
	byScore
	byLex
)

// A bounds is a range as a command gives it. Each kind is turned into a span, so that counting, reading and
// removing need not know the kind, and none has to walk to where it starts.
type bounds interface {
	// spanIn returns the members within the range. Only ranks depend on the direction.
	spanIn(z *zset, d direction) span
}

func (k rangeKind) parse(c *command.Call, low, high []byte) (bounds, error) {
	switch k {
	case byScore:
		return parseScoreBounds(c, low, high)
	case byLex:
		return parseLexBounds(low, high)
	default:
		return parseRankBounds(low, high)
	}
}

// findSpan returns the sorted set c.Args[1], or nil, and its members from c.Args[2] to c.Args[3].
func (k rangeKind) findSpan(c *command.Call) (*zset, span, error) {
	b, err := k.parse(c, c.Args[2], c.Args[3])
	if err != nil {
		return nil, span{}, err
	}
	z, err := find(c, c.Args[1])
	if z == nil {
		return nil, span{}, err
	}
	return z, b.spanIn(z, upwards), nil
}

// rankBounds are inclusive, and count from the far end if they are negative.
type rankBounds struct{ start, stop int64 }

func parseRankBounds(low, high []byte) (b rankBounds, err error) {
	b.start, err = command.Int(low)
	if err != nil {
		return b, err
	}
	b.stop, err = command.Int(high)
	return b, err
}

func (b rankBounds) spanIn(z *zset, d direction) span {
	if b.start < 0 {
		b.start = max(0, b.start+z.Len())
	}
	if b.stop < 0 {
		b.stop += z.Len()
	}
	if b.start > b.stop {
		return span{}
	}
	return z.all().part(d, b.start, min(b.stop-b.start, z.Len())+1)
}

// scoreBounds are the orders [from, to).
type scoreBounds struct{ from, to uint64 }

func parseScoreBounds(c *command.Call, low, high []byte) (scoreBounds, error) {
	low, excludesLow := bytes.CutPrefix(low, []byte("("))
	high, excludesHigh := bytes.CutPrefix(high, []byte("("))
	lowScore, lowOK := c.LenientFloat(low)
	highScore, highOK := c.LenientFloat(high)
	if !lowOK || !highOK {
		return scoreBounds{}, command.Error("ERR min or max is not a float")
	}
	b := scoreBounds{orderOf(lowScore), orderOf(highScore)}
	if excludesLow {
		b.from++
	}
	if !excludesHigh {
		b.to++
	}
	return b, nil
}

func (b scoreBounds) spanIn(z *zset, _ direction) span {
	s := z.all()
	if b.to <= orderOf(math.Inf(1)) {
		s.to = z.RankOf(b.to, nil)
	}
	if b.from > orderOf(math.Inf(-1)) {
		s.from = min(s.to, z.RankOf(b.from, nil))
	}
	return s
}

// lexBounds are the names [from, to).
type lexBounds struct{ from, to lexBound }

// A lexBound is a name, or else lies above all names.
type lexBound struct {
	name       []byte
	isAboveAll bool
}

func parseLexBounds(low, high []byte) (lexBounds, error) {
	from, fromOK := parseLexBound(low, '(')
	to, toOK := parseLexBound(high, '[')
	if !fromOK || !toOK {
		return lexBounds{}, command.Error("ERR min or max not valid string range item")
	}
	return lexBounds{from, to}, nil
}

// parseLexBound reads one end. If that starts with the bracket past, the bound is the next possible name.
func parseLexBound(arg []byte, past byte) (b lexBound, ok bool) {
	switch {
	case len(arg) == 0:
		return b, false
	case arg[0] == '-' || arg[0] == '+':
		return lexBound{isAboveAll: arg[0] == '+'}, len(arg) == 1 || arg[1] == 0
	case arg[0] == past:
		return lexBound{name: slices.Concat(arg[1:], []byte{0})}, true
	default:
		return lexBound{name: arg[1:]}, arg[0] == '(' || arg[0] == '['
	}
}

func (b lexBounds) spanIn(z *zset, _ direction) span {
	to := b.to.rankIn(z)
	return span{min(to, b.from.rankIn(z)), to}
}

// rankIn returns how many members are below the bound. That has a meaning only if the members' names rise
// with their ranks, as they do when all have one score.
func (b lexBound) rankIn(z *zset) int64 {
	switch {
	case b.isAboveAll:
		return z.Len()
	case len(b.name) == 0:
		return 0
	}
	if order := z.At(0).Order; order == z.At(z.Len()-1).Order {
		return z.RankOf(order, b.name)
	}
	return int64(sort.Search(int(z.Len()), func(rank int) bool { return z.At(int64(rank)).Name.Compare(b.name) >= 0 }))
}
