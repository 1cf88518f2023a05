//go:build !race

package fsm_test

import (
	"fmt"
	"slices"
	"strings"

	"quorill/fsm/command"
)

var worstSortedSet = worstGroup{
	setup: func(i int) []string {
		return []string{fmt.Sprint("ZADD z ", i, " member", i), fmt.Sprint("ZADD zlex 0 member", i)}
	},
	value: worstSortedSetValue,
}

func worstSortedSetValue(w *worstCase, spec *command.Spec, form []string, at, seen int) (string, bool) {
	scattered := seen*7919%w.items + 1
	key, low, high := "z", "0", "+inf"
	switch {
	case strings.Contains(spec.Name, "lex") || slices.Contains(form, "BYLEX"):
		key, low, high = "zlex", "(member2", "(member5"
	case strings.HasPrefix(spec.Name, "zrem"):
		high = fmt.Sprint(w.items / 3) // removing more than half would be quicker
	case !strings.Contains(spec.Name, "score") && !slices.Contains(form, "BYSCORE"):
		high = fmt.Sprint(w.items)
	}
	if seen > 2 {
		key = fmt.Sprint("absent", scattered)
	}
	value, ok := map[string]string{
		"key": key, "source": key, "destination": "stored", "member": fmt.Sprint("member", scattered),
		"score": fmt.Sprint(w.items-scattered, ".5"), "weight": "0.3", "offset": "1",
		"min": low, "max": high, "start": low, "stop": high,
	}[form[at]]
	return value, ok
}
