package browse

import (
	"slices"

	"quorill/fsm/paged"
)

// A Page is consecutive rows, in their source's order.
type Page struct {
	Rows []Row
	// Previous and Next are the positions of the rows on either side, or nil if there are none.
	Previous, Next *paged.ID
}

// PageFrom returns the page that starts at a position. Past the end, that is the last page.
func PageFrom(s Source, from paged.ID, size int) Page {
	rows := take(s, from, s.Order(), size)
	if len(rows) == 0 {
		rows = take(s, from, !s.Order(), size)
		slices.Reverse(rows)
	}
	return pageOf(s, rows)
}

// PageTo returns the page that ends at a position. Near the start, that is the first page.
func PageTo(s Source, to paged.ID, size int) Page {
	rows := take(s, to, !s.Order(), size)
	if len(rows) < size {
		return PageFrom(s, s.Order().Start(), size)
	}
	slices.Reverse(rows)
	return pageOf(s, rows)
}

// RowAt returns the row at exactly this position.
func RowAt(s Source, position paged.ID) (r Row, found bool) {
	rows := take(s, position, Ascending, 1)
	if len(rows) == 0 || rows[0].Position != position {
		return Row{}, false
	}
	return rows[0], true
}

func take(s Source, from paged.ID, d Direction, count int) (rows []Row) {
	for r := range s.Rows(from, d) {
		rows = append(rows, r)
		if len(rows) == count {
			break
		}
	}
	return rows
}

func pageOf(s Source, rows []Row) Page {
	if len(rows) == 0 {
		return Page{}
	}
	return Page{Rows: rows, Previous: neighbour(s, rows[0], !s.Order()), Next: neighbour(s, rows[len(rows)-1], s.Order())}
}

func neighbour(s Source, r Row, d Direction) *paged.ID {
	if rows := take(s, r.Position, d, 2); len(rows) == 2 {
		return &rows[1].Position
	}
	return nil
}
