package list

import (
	"iter"
	"math"
	"slices"

	"quorill/fsm/command"
)

// matches yields the positions that hold text, among the first n from a side. It
// stops when spend, which is given each step's work, refuses.
func (l *list) matches(text []byte, s side, n int64, spend func(work int64) bool) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		test := l.matcher(text)
		for i := range min(n, l.length()) {
			position := l.end(s) + i*int64(s)
			if matches, work := test(l.at(position)); !spend(work) || matches && !yield(position) {
				return
			}
		}
	}
}

// search returns the first count positions from a side that hold text, or all if
// count is zero. Unless ok, the handler returns err at once.
func (l *list) search(c *command.Call, text []byte, s side, count int64, advice string) (found []int64, ok bool, err error) {
	spent := int64(0)
	for position := range l.matches(text, s, l.length(), func(work int64) bool { spent += work; return spent <= c.WorkRoom }) {
		if found = append(found, position); int64(len(found)) == count {
			break
		}
	}
	if ok, err = c.Affords(spent, advice); !ok {
		c.Work += spent // the search was made even so
	}
	return found, ok, err
}

// parseSigned reads a count whose sign says which side to start from.
func parseSigned(arg []byte) (s side, count int64, err error) {
	switch count, err = command.Int(arg); {
	case count == math.MinInt64:
		return 0, 0, command.Errorf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case count < 0:
		return right, -count, nil
	}
	return left, count, err
}

func lrem(c *command.Call) error {
	s, count, err := parseSigned(c.Args[2])
	if err != nil {
		return err
	}
	l, err := find(c, c.Args[1])
	var found []int64
	ok := err == nil
	if l != nil {
		found, ok, err = l.search(c, c.Args[3], s, count, "give LREM a count, whose sign starts it from the nearer end")
	}
	if !ok {
		return err
	}
	if len(found) > 0 {
		l.remove(found)
		l.save(c)
	}
	c.Out.Int(int64(len(found)))
	return nil
}

// remove closes the gaps at these positions from whichever side moves fewer
// elements, which is never more than the search passed.
func (l *list) remove(positions []int64) {
	slices.Sort(positions)
	s, removed := right, int64(len(positions))
	if positions[removed-1]-l.head < l.end(right)-positions[0] {
		s = left
		slices.Reverse(positions)
	}
	outwards := -int64(s)
	for from, to := positions[0], positions[0]; from != l.end(s)+outwards; from += outwards {
		if len(positions) > 0 && from == positions[0] {
			l.discard(l.at(from))
			positions = positions[1:]
			continue
		}
		l.put(to, l.at(from))
		to += outwards
	}
	l.shrink(s, removed)
}

func linsert(c *command.Call) error {
	after := command.Is(c.Args[2], "after")
	if !after && !command.Is(c.Args[2], "before") {
		return command.ErrSyntax
	}
	l, err := find(c, c.Args[1])
	if l == nil {
		if err == nil {
			c.Out.Int(0)
		}
		return err
	}
	found, ok, err := l.search(c, c.Args[3], left, 1, "the pivot of LINSERT must be nearer to the left end")
	switch {
	case !ok:
	case found == nil:
		c.Out.Int(-1)
	default:
		next := found[0]
		if after {
			next++
		}
		l.insert(next, l.newElement(l.at(found[0]).label, c.Args[4]))
		l.save(c)
		c.Out.Int(l.length())
	}
	return err
}

// insert puts e before the position next, and shifts the shorter side outwards.
func (l *list) insert(next int64, e element) {
	s, gap := right, next
	if next-l.head < l.tail-next {
		s, gap = left, next-1
	}
	for at := l.grow(s); at != gap; at += int64(s) {
		l.put(at, l.at(at+int64(s)))
	}
	l.put(gap, e)
}

type positionQuery struct {
	side               side
	rank, count, depth int64
	hasCount           bool
}

func parsePositionQuery(args [][]byte) (q positionQuery, err error) {
	for q.side, q.rank, q.count = left, 1, 1; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return q, command.ErrSyntax
		case command.Is(args[0], "rank"):
			if q.side, q.rank, err = parseSigned(args[1]); err == nil && q.rank == 0 {
				err = command.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list")
			}
		case command.Is(args[0], "count"):
			q.hasCount = true
			q.count, err = command.IntFrom(args[1], 0, "ERR COUNT can't be negative")
		case command.Is(args[0], "maxlen"):
			q.depth, err = command.IntFrom(args[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = command.ErrSyntax
		}
	}
	if q.depth == 0 {
		q.depth = math.MaxInt64
	}
	return q, err
}

// each visits the indexes that the query selects in l, which may be nil, and counts them.
func (q positionQuery) each(c *command.Call, l *list, visit func(index int64)) (n int64) {
	if l == nil {
		return 0
	}
	for position := range l.matches(c.Args[2], q.side, q.depth, c.Spend) {
		if q.rank > 1 {
			q.rank--
			continue
		}
		visit(position - l.head)
		if n++; n == q.count || c.Out.Failed() {
			break
		}
	}
	return n
}

func lpos(c *command.Call) error {
	q, err := parsePositionQuery(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := find(c, c.Args[1])
	switch {
	case err != nil:
	case q.hasCount:
		// Searching twice keeps the indexes out of memory.
		q.count = q.each(c, l, func(int64) {})
		if c.Out.Array(int(q.count)); q.count > 0 {
			q.each(c, l, c.Out.Int)
		}
	case q.each(c, l, c.Out.Int) == 0:
		c.Out.Null()
	}
	return err
}
