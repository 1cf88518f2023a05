package browse

import (
	"errors"
	"io"
	"iter"
	"math"
	"strconv"

	"quorill/fsm/list"
	"quorill/fsm/paged"
	"quorill/fsm/resp"
	"quorill/fsm/zset"
)

// rankedRows are rows that can be reached by index.
type rankedRows interface {
	len() int64
	// countBelow returns how many rows have a lower position.
	countBelow(position paged.ID) int64
	// at returns a row, without its label.
	at(index int64) Row
}

// ranked makes a Source of rankedRows.
type ranked struct{ rankedRows }

func (ranked) Order() Direction { return Ascending }

// Locate takes an index, which counts from the end if it is negative.
func (r ranked) Locate(text string) (paged.ID, error) {
	index, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return paged.ID{}, errors.New("an index")
	}
	if index < 0 {
		index += r.len()
	}
	return r.at(min(max(index, 0), r.len()-1)).Position, nil // no key is empty
}

func (r ranked) Rows(from paged.ID, d Direction) iter.Seq[Row] {
	var index, step int64
	switch {
	case d == Ascending:
		index, step = r.countBelow(from), 1
	case from == paged.MaxID():
		index, step = r.len()-1, -1
	default:
		index, step = r.countBelow(from.Next())-1, -1
	}
	return func(yield func(Row) bool) {
		for i := index; i >= 0 && i < r.len(); i += step {
			row := r.at(i)
			row.Label = strconv.FormatInt(i, 10)
			if !yield(row) {
				return
			}
		}
	}
}

// listRows are a list's elements. Their positions are the list's own, shifted so that none is negative.
type listRows struct{ list list.Reader }

func (l listRows) head() uint64 { return uint64(l.list.Head()) ^ 1<<63 }

func (l listRows) len() int64 { return l.list.Len() }

func (l listRows) countBelow(position paged.ID) int64 {
	if position.Major > 0 {
		return l.len()
	}
	return int64(min(max(position.Minor, l.head())-l.head(), uint64(l.len())))
}

func (l listRows) at(index int64) Row {
	load := func() Contents { return Contents{values: [][]byte{l.list.At(index)}} }
	return Row{Position: paged.ID{Minor: l.head() + uint64(index)}, Load: load}
}

// stringRow is a string, as a single row at position zero.
type stringRow struct{ reader *io.SectionReader }

func (stringRow) len() int64 { return 1 }

func (stringRow) countBelow(position paged.ID) int64 {
	if position.IsZero() {
		return 0
	}
	return 1
}

func (s stringRow) at(int64) Row {
	return Row{Load: func() Contents { return Contents{whole: s.reader} }}
}

// itemRows are the items of a hash, a set or a sorted set. An item's position is its order, and then
// the number of items before it that have the same order.
type itemRows struct {
	length           int64
	itemAt           func(rank int64) paged.Item
	countLowerOrders func(order uint64) int64
	hasValues        bool
	hasScores        bool
}

func dictRows(d *paged.Dict, hasValues bool) itemRows {
	return itemRows{length: d.Len(), itemAt: d.At, countLowerOrders: d.CountBelow, hasValues: hasValues}
}

func sortedRows(s *paged.Sorted) itemRows {
	countLowerOrders := func(order uint64) int64 { return s.RankOf(order, nil) }
	return itemRows{length: s.Len(), itemAt: s.At, countLowerOrders: countLowerOrders, hasScores: true}
}

func (items itemRows) len() int64 { return items.length }

func (items itemRows) countBelow(position paged.ID) int64 {
	first := items.countLowerOrders(position.Major)
	end := items.length
	if position.Major < math.MaxUint64 {
		end = items.countLowerOrders(position.Major + 1)
	}
	return first + int64(min(position.Minor, uint64(end-first)))
}

func (items itemRows) at(index int64) Row {
	item := items.itemAt(index)
	r := Row{Position: paged.ID{Major: item.Order, Minor: uint64(index - items.countLowerOrders(item.Order))}}
	if items.hasScores {
		r.Score = string(resp.AppendDouble(nil, zset.ScoreOf(item.Order)))
	}
	r.Load = func() Contents {
		if items.hasValues {
			return Contents{values: [][]byte{item.Name.Bytes(), item.Value.Bytes()}}
		}
		return Contents{values: [][]byte{item.Name.Bytes()}}
	}
	return r
}
