//go:build !race

package fsm_test

import (
	"fmt"
	"slices"
	"strings"

	"quorill/fsm/command"
)

var worstString = worstGroup{value: worstStringValue}

func worstStringValue(w *worstCase, spec *command.Spec, form []string, at, seen int) (value string, ok bool) {
	switch word := form[at]; {
	case word == "count":
		return fmt.Sprint(len(slices.DeleteFunc(slices.Clone(form), func(word string) bool { return word != "key" }))), true
	case word == "key" && spec.Name == "lcs":
		return "text", true
	case word == "key" && spec.Group == "bitmap":
		return "big", true
	case word == "amount" && (spec.Name == "incrbyfloat" || form[at-1] == "BYFLOAT"):
		return "1." + strings.Repeat("7", 5000) + "e-4900", true
	case word == "offset":
		return fmt.Sprint(seen * 7919 * 8 % (20 * w.items)), true
	}
	value, ok = map[string]string{"bit": "0", "encoding": "i64", "min": "0", "max": "9", "destination": "result"}[form[at]]
	return value, ok
}
