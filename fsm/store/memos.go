package store

// A Memo is a decoded value, with the name by which it was found.
type Memo interface {
	Is(db int, name []byte) bool
}

// Memos holds the values that a Tx's user has decoded last, so that a run of commands on a few keys
// decodes each once. They last no longer than the Tx, so all replicas have the same.
//
// A memo stays correct because a command saves what it changes, and because whoever takes a name from its
// value calls Forget.
type Memos struct {
	// recent has the newest first. Any of them may be nil.
	recent [8]Memo
}

// Recall returns the memo of a name, if there is one and it has type T.
func Recall[T Memo](m *Memos, db int, name []byte) (memo T, found bool) {
	for _, other := range &m.recent {
		if memo, isT := other.(T); isT && memo.Is(db, name) {
			return memo, true
		}
	}
	return memo, false
}

// Add keeps a memo of a name that has none, in place of the oldest.
func (m *Memos) Add(memo Memo) {
	copy(m.recent[1:], m.recent[:])
	m.recent[0] = memo
}

// Forget drops the memo of a name.
func (m *Memos) Forget(db int, name []byte) {
	for i, memo := range &m.recent {
		if memo != nil && memo.Is(db, name) {
			m.recent[i] = nil
		}
	}
}

// Clear drops all memos.
func (m *Memos) Clear() { *m = Memos{} }
