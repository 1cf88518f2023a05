//go:build !race

package fsm_test

import (
	"fmt"

	"quorill/fsm/command"
)

// There are two large sets that overlap, and many small ones.
var worstSet = worstGroup{
	setup: func(i int) []string {
		return []string{fmt.Sprint("SADD set1 ", i), fmt.Sprint("SADD set2 ", 2*i), fmt.Sprint("SADD small", i/100, " ", i)}
	},
	value: worstSetValue,
}

func worstSetValue(w *worstCase, spec *command.Spec, form []string, at, seen int) (string, bool) {
	switch word := form[at]; {
	case word == "key" && seen > 2:
		return fmt.Sprint("small", seen%(w.items/100)), true
	case word == "key", word == "source":
		return fmt.Sprint("set", seen), true
	case word == "destination":
		return "set2", true
	case word == "member":
		return fmt.Sprint(seen*7919%(2*w.items) + 1), true
	case word == "count" && spec.Name == "spop":
		return fmt.Sprint(w.items / 3), true // popping them all would be quicker
	default:
		return "", false
	}
}
