package zset

import (
	"bytes"

	"quorill/fsm/command"
)

// An operation is a way to combine sets.
type operation int

const (
	union operation = iota
	intersection
	difference
)

// An output is what a command does with a combination.
type output int

const (
	replied output = iota
	stored
	counted
)

// A combineQuery is any form of ZUNION, ZINTER or ZDIFF.
type combineQuery struct {
	combination
	operation operation
	output    output

	withScores bool
	// limit is that of ZINTERCARD, or zero for none.
	limit int64
}

// parseCombineQuery reads "numkeys key [key ...] [options]". As in Redis, a key of the wrong type is reported
// before a bad option.
func parseCombineQuery(c *command.Call, args [][]byte, op operation, out output) (*combineQuery, error) {
	keyCount, err := command.Int(args[0])
	switch {
	case err != nil:
		return nil, err
	case keyCount < 1:
		return nil, command.Errorf("ERR at least 1 input key is needed for '%s' command", bytes.ToLower(c.Args[0]))
	case keyCount >= int64(len(args)):
		return nil, command.ErrSyntax
	}
	q := &combineQuery{operation: op, output: out}
	q.result = newResult(c)
	q.inputs = make([]input, keyCount)
	for i, name := range args[1 : 1+keyCount] {
		q.inputs[i], err = findInput(c, name)
		if err != nil {
			return nil, err
		}
	}
	for options := args[1+keyCount:]; len(options) > 0 && err == nil; {
		options, err = q.parseOption(c, options[0], options[1:])
	}
	return q, err
}

// parseOption reads one option, and returns the arguments that it has not used.
func (q *combineQuery) parseOption(c *command.Call, option []byte, args [][]byte) (rest [][]byte, err error) {
	mergesScores := q.operation != difference && q.output != counted
	switch {
	case command.Is(option, "weights") && mergesScores && len(args) >= len(q.inputs):
		for i := 0; i < len(q.inputs) && err == nil; i++ {
			q.inputs[i].weight, err = c.FloatOr(args[i], "ERR weight value is not a float")
		}
		return args[len(q.inputs):], err
	case command.Is(option, "aggregate") && mergesScores && len(args) > 0:
		q.aggregate, err = parseAggregate(args[0])
		return args[1:], err
	case command.Is(option, "withscores") && q.output == replied:
		q.withScores = true
		return args, nil
	case command.Is(option, "limit") && q.output == counted && len(args) > 0:
		q.limit, err = command.IntFrom(args[0], 0, "ERR LIMIT can't be negative")
		return args[1:], err
	}
	return nil, command.ErrSyntax
}

func parseAggregate(arg []byte) (aggregate, error) {
	switch {
	case command.Is(arg, "sum"):
		return sumOfScores, nil
	case command.Is(arg, "min"):
		return leastScore, nil
	case command.Is(arg, "max"):
		return greatestScore, nil
	case command.Is(arg, "count"):
		return sumOfWeights, nil
	}
	return 0, command.ErrSyntax
}

// compute reads the arguments, and leaves the members of the combination, in order, in the query's result.
func (op operation) compute(c *command.Call, args [][]byte, out output) (*combineQuery, error) {
	q, err := parseCombineQuery(c, args, op, out)
	if err != nil {
		return nil, err
	}
	switch op {
	case union:
		q.gatherUnion()
	case intersection:
		q.gather(q.intersection)
	case difference:
		q.gather(q.difference)
	}
	if err := q.result.check(); err != nil {
		return nil, err
	}
	q.result.sort()
	return q, nil
}

// read is ZUNION, ZINTER or ZDIFF.
func (op operation) read(c *command.Call) error {
	q, err := op.compute(c, c.Args[1:], replied)
	if err == nil {
		q.result.write(c, layoutFor(c, q.withScores))
	}
	return err
}

// storer returns the handler of ZUNIONSTORE, ZINTERSTORE or ZDIFFSTORE.
func (cmd commands) storer(op operation) command.Handler {
	return func(c *command.Call) error {
		q, err := op.compute(c, c.Args[2:], stored)
		if err != nil {
			return err
		}
		return cmd.storeAndReply(c, q.result)
	}
}

// storeSources returns the keys that ZUNIONSTORE and its like read.
func storeSources(args [][]byte) [][]byte {
	names := args[3:]
	if n, err := command.Int(args[2]); err == nil && n > 0 && n <= int64(len(names)) {
		return names[:n]
	}
	return nil
}

func zintercard(c *command.Call) error {
	q, err := parseCombineQuery(c, c.Args[1:], intersection, counted)
	if err != nil {
		return err
	}
	count := int64(0)
	for range q.intersection {
		count++
		if count == q.limit {
			break
		}
	}
	if err := q.result.check(); err != nil {
		return err
	}
	c.Out.Int(count)
	return nil
}
