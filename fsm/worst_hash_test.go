//go:build !race

package fsm_test

import (
	"fmt"
	"slices"

	"quorill/fsm/command"
)

var worstHash = worstGroup{
	setup: func(i int) []string { return []string{fmt.Sprint("HSET h field", i, " ", i)} },
	value: worstHashValue,
}

func worstHashValue(w *worstCase, _ *command.Spec, form []string, at, seen int) (string, bool) {
	switch word := form[at]; {
	case word == "key":
		return "h", true
	case word == "field":
		return fmt.Sprint("field", seen*7919%w.items+1), true
	case word == "count" && form[at-1] == "FIELDS":
		return fmt.Sprint(len(slices.DeleteFunc(slices.Clone(form), func(word string) bool { return word != "field" }))), true
	default:
		return "", false
	}
}
