package set

import (
	"cmp"
	"iter"
	"slices"

	"quorill/fsm/collection"
	"quorill/fsm/command"
	"quorill/fsm/paged"
)

// Redis keeps up to maxSortedMembers integers in order, and programs come to rely on that. Here a reply
// of that kind is sorted as it is sent.
const maxSortedMembers = 512

// members is a sequence that may be walked more than once.
type members = iter.Seq[paged.Text]

func membersOf(d *paged.Dict) members {
	return func(yield func(paged.Text) bool) {
		for it := range d.From(0) {
			if !yield(it.Name) {
				return
			}
		}
	}
}

// sortIfIntegers sorts the members by their value if all are integers, and reports whether they are.
func sortIfIntegers(texts []paged.Text) bool {
	type integer struct {
		value int64
		text  paged.Text
	}
	var integers []integer
	for _, text := range texts {
		if text.Len() > len("-9223372036854775808") {
			return false
		}
		value, err := command.Int(text.Bytes())
		if err != nil {
			return false
		}
		integers = append(integers, integer{value, text})
	}
	slices.SortFunc(integers, func(a, b integer) int { return cmp.Compare(a.value, b.value) })
	for i, n := range integers {
		texts[i] = n.text
	}
	return true
}

// sortWork is the meter's price for gathering and sorting one member.
const sortWork = 4

// writeSet answers with the members. If they are many it walks them twice, to count and to send, so that
// it need not hold them.
func writeSet(c *command.Call, all members) {
	var first []paged.Text
	count := 0
	for member := range all {
		count++
		if count <= maxSortedMembers {
			first = append(first, member)
		}
	}
	c.Tx.Meter.Charge(len(first) * sortWork)
	if count == len(first) {
		sortIfIntegers(first)
		all = slices.Values(first)
	}
	writeMembers(c, count, all)
}

func writeMembers(c *command.Call, count int, all members) {
	c.Out.Set(count)
	for member := range all {
		if c.Out.Failed() {
			return
		}
		collection.Write(c, member)
	}
}

// A sortingScanner scans a small set of integers in one step, in order.
type sortingScanner struct{ *paged.Dict }

func (s sortingScanner) Scan(cursor uint64, count int64) (items iter.Seq[paged.Item], next uint64) {
	if !s.IsInline() {
		return s.Dict.Scan(cursor, count)
	}
	texts := slices.Collect(membersOf(s.Dict))
	sortIfIntegers(texts)
	return func(yield func(paged.Item) bool) {
		for _, text := range texts {
			if !yield(paged.Item{Name: text}) {
				return
			}
		}
	}, 0
}
