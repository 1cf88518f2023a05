package pubsub

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/meter"
)

// The time of one match can grow with the product of maxPatternBytes and command.MaxChannelBytes.
const maxPatternBytes = 1 << 10

// Each node matches a message against its own patterns before it sends the next, so one
// that is slow to match would hold up every subscriber.
const errSlowMatch command.Error = "ERR matching against the subscribed patterns is more work than one command or transaction may do; " +
	"use shorter channel names, or fewer and simpler patterns"

// maxSearchBytes bounds the sum of searchBytes on a node. The patterns of five nodes then
// cannot use up the budget of a PUBLISH whose channel has 100 bytes.
const maxSearchBytes = 240 << 10

// searchBytes is the part of a pattern that may be attempted at every position of a channel.
func (t Topic) searchBytes() int {
	if t.Kind != Pattern {
		return 0
	}
	_, afterStar, _ := strings.Cut(t.Name, "*")
	return len(afterStar)
}

// Check refuses a name that is too long.
func (t Topic) Check() error {
	if t.Kind == Pattern && len(t.Name) > maxPatternBytes {
		return command.Errorf("ERR pattern is longer than the limit of %d bytes", maxPatternBytes)
	}
	return command.CheckChannel(len(t.Name))
}

// A patternList is a copy of the keys of a map, so that matching holds no lock. Whoever
// adds or removes a key stores nil in it, under the map's lock.
type patternList = atomic.Pointer[[]string]

// matching returns the keys of patterns that match a channel. It takes lock, which guards patterns,
// only if list must be rebuilt.
func matching[V any](work *meter.Meter, channel []byte, list *patternList, patterns map[string]V,
	lock sync.Locker,
) (found []string) {
	names := list.Load()
	if names == nil {
		lock.Lock()
		names = new(slices.Collect(maps.Keys(patterns)))
		list.Store(names)
		lock.Unlock()
	}
	for _, pattern := range *names {
		if glob.MatchMetered(work, pattern, channel) {
			found = append(found, pattern)
		}
	}
	return found
}
