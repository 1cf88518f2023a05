package importer

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"quorill/fsm/glob"
)

// A filter selects keys by name, with Redis's glob patterns.
type filter struct {
	// A key must match one of match, unless that is empty, and none of exclude.
	match, exclude []*pattern
}

type pattern struct {
	text string
	// hasMatched is set once the pattern has matched a key, so that a mistyped one can be pointed out.
	hasMatched atomic.Bool
}

func newFilter(match, exclude []string) filter {
	var f filter
	for _, text := range match {
		f.match = append(f.match, &pattern{text: text})
	}
	for _, text := range exclude {
		f.exclude = append(f.exclude, &pattern{text: text})
	}
	return f
}

func (f filter) selectsAll() bool { return len(f.match) == 0 && len(f.exclude) == 0 }

func (f filter) selects(name string) bool {
	isIncluded := len(f.match) == 0 || matchesAny(f.match, name)
	isExcluded := matchesAny(f.exclude, name)
	return isIncluded && !isExcluded
}

// selected removes the names that the filter leaves out.
func (f filter) selected(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !f.selects(name) })
}

func matchesAny(patterns []*pattern, name string) (found bool) {
	for _, p := range patterns {
		if glob.Match(p.text, name) {
			p.hasMatched.Store(true)
			found = true
		}
	}
	return found
}

// checkFilter counts the listed keys that the filter leaves out, and names the patterns that matched none. It refuses a
// filter that leaves out every key, since success would tell the user that all is ready.
func (j *Job) checkFilter(databases []*database) error {
	var listed int64
	for _, d := range databases {
		listed += d.listing.size
		j.result.LeftOut += d.listing.leftOut
	}
	for _, p := range slices.Concat(j.filter.match, j.filter.exclude) {
		if !p.hasMatched.Load() {
			j.Print(fmt.Sprintf("the pattern %.200q matches no key of the source", p.text))
		}
	}
	if listed > 0 && j.result.LeftOut == listed {
		return errors.New("--match and --exclude leave out every key of the source: check the patterns")
	}
	return nil
}
