package command

// A blocked command must not take an item for a client that has gone. So the item is first offered:
// it is reserved for the command, and taken only once the client's node has confirmed the connection.
// The types in this file are how handlers and the machine talk about that.

// A Horizon is how many items had ever been added to a value at some moment. It tells the
// items that were there then from those that came later.
type Horizon struct {
	// Value is the storage prefix of the value. It differs once a key is made anew.
	Value string
	Added int64
}

// A Supply is the items that blocking commands compete for in one place, such as the
// elements of a list, or the entries that a group has yet to read.
type Supply struct {
	// Pool names the place, and is the same for all commands that compete for it.
	Pool string
	// Keys are those that taking an item would change. The first is the one that has it.
	Keys  []Key
	Items int64
	// FromEnd is set if the command takes the last item, and not the first.
	FromEnd bool
	// Horizon is the value's present one. It is zero for items that can become available
	// without being added, as when a delivery times out.
	Horizon Horizon
	// Length is set if adding an item can remove the oldest, as in a capped stream. It
	// is the number of items that the value stores.
	Length int64
	// CountOlder is set if an item can be added anywhere among the others, as in a sorted set. It looks at
	// up to limit items, in the order in which the command would take them. It returns how many come before
	// the first that was added after Horizon.Added was at added.
	CountOlder func(added, limit int64) int64
	// PassOver may be set beside CountOlder. It makes the command leave aside the items that were added after
	// Horizon.Added was at added, and returns how many others it can take, up to limit.
	PassOver func(added, limit int64) int64
}

// PoolOf returns the name of a pool in the named key's value. Its storage prefix alone would
// not do, since that moves with a RENAME, and is used again after a flush.
func PoolOf(prefix, name []byte) string { return string(prefix) + string(name) }

// Offered says what blocked clients have been offered from one key, and have yet to take.
type Offered struct {
	// FromStart and FromEnd count the items at each end.
	FromStart, FromEnd int64
	// WantsMore is set if one of the clients would take more than it was offered, or waits for other
	// keys too. Writes that do not touch its items may have gone ahead, which it would have to see
	// if it took those items only after a further write.
	WantsMore bool
	// Added is set if some of it is from a Supply with a Horizon. That lies after the first
	// AddedBefore items that were ever added.
	Added       bool
	AddedBefore int64
}

// Any reports whether anything is offered from the key. It is false if the key is only the
// destination of an offered move.
func (o Offered) Any() bool { return o.FromStart > 0 || o.FromEnd > 0 }

// AlwaysKeepsOffered is the Spec.KeepsOffered of a write that removes no item.
func AlwaysKeepsOffered(*Call, Offered) bool { return true }

// A Gate keeps a blocking command from taking anything for a client that may be gone. The
// handler asks for its Share of each Supply, and takes those only if the gate IsOpen.
// Otherwise it waits, and the shares are reserved until the client's node has answered.
type Gate interface {
	// Reserved returns how many of a pool's first items are promised to other commands.
	Reserved(pool string) int64
	// Share returns how many items of a supply are this command's, up to want.
	Share(s Supply, want int64) int64
	// IsOpen reports whether the command may take its shares now.
	IsOpen() bool
}
