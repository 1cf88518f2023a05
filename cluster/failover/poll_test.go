package failover

import "testing"

func TestPlaceInLine(t *testing.T) {
	own := answer{ID: "n2", LastTerm: 2, LastIndex: 10}
	voter := func(change func(*answer)) answer {
		a := answer{ID: "n3", LostLeader: true, MayStand: true, LastTerm: 2, LastIndex: 10}
		change(&a)
		return a
	}
	level := voter(func(*answer) {})
	for _, c := range []struct {
		name   string
		others []answer
		quorum int
		ahead  int
		canWin bool
	}{
		{"nobody answers", nil, 2, 0, false},
		{"the other still has the leader", []answer{voter(func(a *answer) { a.LostLeader = false })}, 2, 0, false},
		{"the lowest ID goes first", []answer{level}, 2, 0, true},
		{"a higher ID waits", []answer{voter(func(a *answer) { a.ID = "n1" })}, 2, 1, true},
		{"but not for one that may not stand", []answer{voter(func(a *answer) { a.ID, a.MayStand = "n1", false })}, 2, 0, true},
		{"nor for a longer log of an older term", []answer{voter(func(a *answer) { a.ID, a.LastTerm, a.LastIndex = "n1", 1, 20 })}, 2, 0, true},
		{"a longer log would refuse its vote", []answer{voter(func(a *answer) { a.LastIndex++ })}, 2, 1, false},
		{"five nodes can do without that vote", []answer{voter(func(a *answer) { a.LastIndex++ }), level, level}, 3, 1, true},
		{"two of five are no majority", []answer{level}, 3, 0, false},
		{"an election has begun", []answer{level, level, voter(func(a *answer) { a.Electing = true })}, 3, 0, false},
	} {
		if ahead, canWin := placeInLine(own, c.others, c.quorum); ahead != c.ahead || canWin != c.canWin {
			t.Errorf("%s: got %d ahead and %v, want %d and %v", c.name, ahead, canWin, c.ahead, c.canWin)
		}
	}
}
