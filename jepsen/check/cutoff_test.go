package check_test

import (
	"testing"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

func TestAClientThatIsCutOffIsGivenUpAndTakesNothing(t *testing.T) {
	for _, c := range []struct {
		name        string
		seenBlocked float64
		jobTaken    bool
		want        string
	}{
		{"given up in time", 14, false, ""},
		{"kept", 18, false, "silent client kept"},
		{"a later job goes missing", 14, true, "lost"},
	} {
		s := &script{History: history.New(3), key: history.Key{Name: "k", Type: history.List}}
		pop := s.call(history.Op{Kind: history.Pop, Block: time.Minute, CutOff: seconds(1), SeenBlocked: seconds(c.seenBlocked)})
		pop.Outcome, pop.Cause, pop.End = history.Unknown, history.HungUp, seconds(16)
		s.now = pop.End
		s.call(history.Op{Kind: history.Push, Job: "job"})
		contents := s.call(history.Op{Kind: history.Contents, Final: true})
		if !c.jobTaken {
			contents.Jobs = []string{"job"}
		}
		s.call(history.Op{Kind: history.Moved, Final: true})
		check.History(s.History, time.Minute)
		if got := kinds(s.History); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
