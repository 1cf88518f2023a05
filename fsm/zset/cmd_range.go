package zset

import "quorill/fsm/command"

// A rangeQuery is any form of ZRANGE.
type rangeQuery struct {
	kind      rangeKind
	direction direction
	// choosesForm is set for ZRANGE and ZRANGESTORE, whose options give the kind and the direction.
	choosesForm bool
	stores      bool

	withScores bool
	// skipped and count are the option LIMIT.
	skipped, count int64
}

// parseOptions reads what follows the two ends of the range.
func (q *rangeQuery) parseOptions(args [][]byte) (err error) {
	q.count = -1
	for ; len(args) > 0 && err == nil; args = args[1:] {
		mayChooseKind := q.choosesForm && q.kind == byRank
		switch {
		case command.Is(args[0], "withscores") && !q.stores:
			q.withScores = true
		case command.Is(args[0], "limit") && len(args) > 2:
			err = q.parseLimit(args[1], args[2])
			args = args[2:]
		case command.Is(args[0], "rev") && q.choosesForm && q.direction == upwards:
			q.direction = downwards
		case command.Is(args[0], "byscore") && mayChooseKind:
			q.kind = byScore
		case command.Is(args[0], "bylex") && mayChooseKind:
			q.kind = byLex
		default:
			err = command.ErrSyntax
		}
	}
	return err
}

func (q *rangeQuery) parseLimit(skipped, count []byte) (err error) {
	q.skipped, err = command.Int(skipped)
	if err != nil {
		return err
	}
	q.count, err = command.Int(count)
	return err
}

// find reads "key start stop [options]". It returns that sorted set, or nil, and the members that the
// query selects.
func (q *rangeQuery) find(c *command.Call, args [][]byte) (*zset, span, error) {
	if err := q.parseOptions(args[3:]); err != nil {
		return nil, span{}, err
	}
	low, high := args[1], args[2]
	switch {
	case q.kind == byRank && q.count != -1:
		return nil, span{}, command.Error(
			"ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.kind == byLex && q.withScores:
		return nil, span{}, command.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.kind == byRank:
		q.skipped = 0 // Redis lets LIMIT pass if its count is -1, and then ignores it
	case q.direction == downwards:
		low, high = high, low
	}
	b, err := q.kind.parse(c, low, high)
	if err != nil {
		return nil, span{}, err
	}
	z, err := find(c, args[0])
	if z == nil {
		return nil, span{}, err
	}
	return z, b.spanIn(z, q.direction).part(q.direction, q.skipped, q.count), nil
}

// read is a command that replies with a range. Its receiver is a copy, which the options then change.
func (q rangeQuery) read(c *command.Call) error {
	z, s, err := q.find(c, c.Args[1:])
	if err != nil {
		return err
	}
	l := layoutFor(c, q.withScores)
	l.writeHeader(c, s.length())
	z.writeSpan(c, s, q.direction, l)
	return nil
}

func (cmd commands) zrangestore(c *command.Call) error {
	q := rangeQuery{direction: upwards, choosesForm: true, stores: true}
	z, s, err := q.find(c, c.Args[2:])
	if err != nil {
		return err
	}
	if ok, err := c.TryReserveWork(s.length(), "store a smaller range"); !ok {
		return err
	}
	r := newResult(c)
	r.addSpan(z, s)
	return cmd.storeAndReply(c, r)
}
