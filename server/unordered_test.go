package server_test

import (
	"slices"
	"strings"

	"quorill/internal/client"
)

// blurOrder sorts the replies whose order Redis leaves open, and hides what it picks at random.
func blurOrder(args []string, v client.Value) client.Value {
	hasOption := func(option string) bool {
		return slices.ContainsFunc(args[1:], func(arg string) bool { return strings.EqualFold(arg, option) })
	}
	switch name := strings.ToUpper(args[0]); name {
	case "KEYS", "HKEYS", "HVALS", "SMEMBERS", "SINTER", "SUNION", "SDIFF":
		sortRuns(v.Items, 1)
	case "HGETALL":
		sortRuns(v.Items, 2)
	case "SCAN", "SSCAN", "HSCAN", "ZSCAN":
		if len(v.Items) != 2 {
			break
		}
		if name == "ZSCAN" || name == "HSCAN" && !hasOption("novalues") {
			sortRuns(v.Items[1].Items, 2)
		} else {
			sortRuns(v.Items[1].Items, 1)
		}
	case "SPOP", "SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER", "RANDOMKEY":
		return shapeOf(v)
	}
	return v
}

// sortRuns sorts items in runs of so many, by the text of the first of each.
func sortRuns(items []client.Value, length int) {
	runs := slices.Collect(slices.Chunk(slices.Clone(items), length))
	slices.SortStableFunc(runs, func(a, b []client.Value) int { return strings.Compare(a[0].Text, b[0].Text) })
	copy(items, slices.Concat(runs...))
}

// shapeOf hides the strings and doubles in a reply. Their types and their number still show.
func shapeOf(v client.Value) client.Value {
	if v.Kind == client.Double || v.Kind == client.Bulk && !v.Absent {
		v.Text = "<any>"
	}
	for i, item := range v.Items {
		v.Items[i] = shapeOf(item)
	}
	return v
}
