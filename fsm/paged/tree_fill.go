package paged

import "quorill/fsm/meter"

// fill gives an empty tree count items, which itemAt returns in order. It is several times as quick as
// inserting them, since it gives the tree all that fit a page at once.
func (t *tree) fill(count int, itemAt func(rank int) Item) {
	var runs []run
	var encoded []byte
	for rank := 0; rank < count; {
		runs, encoded = runs[:0], encoded[:0]
		for ; rank < count && len(encoded) < maxNodeBytes; rank++ {
			t.charge(2 * meter.Step)
			it := itemAt(rank)
			start := len(encoded)
			encoded = appendNodeOf(encoded, &it)
			runs = append(runs, run{encoded[start:], 0, 1})
		}
		t.appendItems(join(runs...))
	}
}

// appendItems adds the items of a node, which are above all others.
func (t *tree) appendItems(n node) {
	for level := range t.height + 1 {
		p := t.enter(level)
		p.at = p.node.len() - 1
	}
	leaf := t.path.leaf()
	leaf.node = join(leaf.node.all(), n.all())
	t.addToCounts(int64(n.len()))
	t.storePath(true)
}
