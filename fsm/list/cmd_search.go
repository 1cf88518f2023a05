package list

import (
	"iter"
	"math"
	"slices"

	"quorill/fsm/command"
)

// This file has the commands that find elements by their text.

// matches yields the positions that hold text, among the first n from a side. spend is given the work
// of each comparison, and ends the search by returning false.
func (l *list) matches(text []byte, s side, n int64, spend func(work int64) bool) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		compare := l.matcher(text)
		for i := range min(n, l.length()) {
			position := l.end(s) + i*int64(s)
			isMatch, work := compare(position)
			mayGoOn := spend(work)
			if !mayGoOn {
				return
			}
			if isMatch && !yield(position) {
				return
			}
		}
	}
}

// search returns the first count positions from a side that hold text, or all if count is zero.
// If that is too much work, ok is false and the handler returns err at once, as for Call.TryReserveWork.
func (l *list) search(
	c *command.Call, text []byte, s side, count int64, advice string,
) (found []int64, ok bool, err error) {
	spent := int64(0)
	spend := func(work int64) bool {
		spent += work
		return spent <= c.WorkRoom
	}
	for position := range l.matches(text, s, l.length(), spend) {
		found = append(found, position)
		if int64(len(found)) == count {
			break
		}
	}
	ok, err = c.TryReserveWork(spent, advice)
	if !ok {
		c.Work += spent // the search was made even so
	}
	return found, ok, err
}

// parseSignedCount reads a count whose sign says which side to start from.
func parseSignedCount(arg []byte) (s side, count int64, err error) {
	count, err = command.Int(arg)
	switch {
	case err != nil:
		return 0, 0, err
	case count == math.MinInt64:
		return 0, 0, command.Errorf(
			"ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	case count < 0:
		return right, -count, nil
	default:
		return left, count, nil
	}
}

func lrem(c *command.Call) error {
	s, count, err := parseSignedCount(c.Args[2])
	if err != nil {
		return err
	}
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		c.Out.Int(0)
		return nil
	}
	found, ok, err := l.search(c, c.Args[3], s, count, "give LREM a count, whose sign starts it from the nearer end")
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

// remove takes out the elements at these positions. It closes the gaps from whichever side moves
// fewer elements, which is never more than the search has passed.
func (l *list) remove(positions []int64) {
	slices.Sort(positions)
	count := int64(len(positions))
	s := right
	if positions[count-1]-l.head < l.end(right)-positions[0] {
		s = left
		slices.Reverse(positions)
	}
	// Go outwards from the innermost gap, and move each element that stays to the first free position.
	outwards := -int64(s)
	free := positions[0]
	for at := positions[0]; at != l.end(s)+outwards; at += outwards {
		if len(positions) > 0 && at == positions[0] {
			l.discardBody(l.at(at))
			positions = positions[1:]
			continue
		}
		l.put(free, l.at(at))
		free += outwards
	}
	l.shrink(s, count)
}

func linsert(c *command.Call) error {
	after := command.Is(c.Args[2], "after")
	if !after && !command.Is(c.Args[2], "before") {
		return command.ErrSyntax
	}
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if l == nil {
		c.Out.Int(0)
		return nil
	}
	found, ok, err := l.search(c, c.Args[3], left, 1, "the pivot of LINSERT must be nearer to the left end")
	if !ok {
		return err
	}
	if len(found) == 0 {
		c.Out.Int(-1)
		return nil
	}
	pivot := found[0]
	next := pivot
	if after {
		next++
	}
	l.insert(next, l.newElement(l.at(pivot).label, c.Args[4]))
	l.save(c)
	c.Out.Int(l.length())
	return nil
}

// insert puts e before the position next, and shifts the shorter side outwards.
func (l *list) insert(next int64, e element) {
	s := right
	gap := next
	if next-l.head < l.tail-next {
		s = left
		gap = next - 1
	}
	l.grow(s)
	for at := l.end(s); at != gap; at += int64(s) {
		l.put(at, l.at(at+int64(s)))
	}
	l.put(gap, e)
}

// A positionQuery is the options of LPOS.
type positionQuery struct {
	side side
	// rank says which match is the first to report, counting from 1.
	rank int64
	// count is the most matches to report, or zero for all.
	count    int64
	hasCount bool
	// maxLength is the most elements to look at.
	maxLength int64
}

const errZeroRank command.Error = "ERR RANK can't be zero: use 1 to start from the first match, " +
	"2 from the second ... or use negative to start from the end of the list"

func parsePositionQuery(args [][]byte) (positionQuery, error) {
	q := positionQuery{side: left, rank: 1, count: 1}
	for option := range slices.Chunk(args, 2) {
		var err error
		switch {
		case len(option) < 2:
			err = command.ErrSyntax
		case command.Is(option[0], "rank"):
			q.side, q.rank, err = parseSignedCount(option[1])
			if err == nil && q.rank == 0 {
				err = errZeroRank
			}
		case command.Is(option[0], "count"):
			q.hasCount = true
			q.count, err = command.IntFrom(option[1], 0, "ERR COUNT can't be negative")
		case command.Is(option[0], "maxlen"):
			q.maxLength, err = command.IntFrom(option[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = command.ErrSyntax
		}
		if err != nil {
			return q, err
		}
	}
	if q.maxLength == 0 {
		q.maxLength = math.MaxInt64
	}
	return q, nil
}

// each visits the indexes that the query selects in l, which may be nil, and counts them.
func (q positionQuery) each(c *command.Call, l *list, visit func(index int64)) (count int64) {
	if l == nil {
		return 0
	}
	toSkip := q.rank - 1
	for position := range l.matches(c.Args[2], q.side, q.maxLength, c.Spend) {
		if toSkip > 0 {
			toSkip--
			continue
		}
		visit(position - l.head)
		count++
		if count == q.count || c.Out.Failed() {
			break
		}
	}
	return count
}

func lpos(c *command.Call) error {
	q, err := parsePositionQuery(c.Args[3:])
	if err != nil {
		return err
	}
	l, err := find(c, c.Args[1])
	if err != nil {
		return err
	}
	if !q.hasCount {
		written := q.each(c, l, c.Out.Int)
		if written == 0 {
			c.Out.Null()
		}
		return nil
	}
	// The array's length comes first. Searching twice keeps the indexes out of memory.
	q.count = q.each(c, l, func(int64) {})
	c.Out.Array(int(q.count))
	if q.count > 0 {
		q.each(c, l, c.Out.Int)
	}
	return nil
}
