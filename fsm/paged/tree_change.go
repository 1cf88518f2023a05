package paged

import "encoding/binary"

// insert puts an item where a seek has failed to find it.
func (t *tree) insert(it *Item) {
	leaf := t.path.leaf()
	isAppend := leaf.at == leaf.node.len()
	leaf.node = leaf.node.with(leaf.at, leaf.at, it)
	t.addToCounts(1)
	t.storePath(isAppend)
}

// replace puts an item in the place of the current one, which has the same order and name.
func (t *tree) replace(it *Item) {
	leaf := t.path.leaf()
	leaf.node = leaf.node.with(leaf.at, leaf.at+1, it)
	if leaf.node.isOverfull() {
		t.storePath(false)
		return
	}
	t.chargeCopy(leaf.node)
	t.store(leaf) // no count has changed
}

// remove takes out up to limit items from the current one on, as far as its leaf goes, and returns
// how many. It hands each to release, which frees the item's texts or keeps them.
func (t *tree) remove(limit int64, release func(Item)) int64 {
	leaf := t.path.leaf()
	count := min(limit, int64(leaf.node.len()-leaf.at))
	end := leaf.at + int(count)
	for at := leaf.at; at < end; at++ {
		release(t.item(leaf.node, at))
	}
	leaf.node = join(leaf.node.before(leaf.at), leaf.node.from(end))
	t.addToCounts(-count)
	t.mergeUnderfull()
	t.storePath(false)
	return count
}

func (t *tree) addToCounts(change int64) {
	t.length += change
	for _, p := range t.path[:t.height] {
		p.node.addToChildCount(p.at, change)
	}
}

func (t *tree) chargeCopy(n node) { t.charge(copyWork + len(n)/copiedBytesPerUnit) }

func (t *tree) store(p *position) {
	if p.number == 0 {
		t.root = p.node
		return
	}
	t.records.tx.Set(t.records.key(p.number), p.node)
}

// storePath stores the nodes of the path, and splits those that are overfull. After an append it leaves
// the lower part of each nearly full, since a schedule mostly grows at its end.
func (t *tree) storePath(isAppend bool) {
	t.chargeCopy(t.path.leaf().node)
	for level := t.height; level >= 0; level-- {
		if t.path[level].node.isOverfull() {
			if level == 0 {
				t.addLevel()
				level++
			}
			isAppend = isAppend && t.path[level-1].at == t.path[level-1].node.len()-1
			t.split(level, isAppend)
		}
		t.store(&t.path[level])
	}
}

// addLevel moves the root to a page, under a new root that has no other child.
func (t *tree) addLevel() {
	t.path[0].number = t.records.allocate()
	child := Item{Value: childValue(t.path[0].number, t.length)}
	t.path = append(path{{node: node(nil).with(0, 0, &child)}}, t.path...)
	t.height++
}

func childValue(number uint64, count int64) Text {
	b := binary.BigEndian.AppendUint64(make([]byte, 0, childBytes), number)
	return shortText(binary.BigEndian.AppendUint64(b, uint64(count)))
}

// split stores the upper part of the path's node on a level as a new page, and adds that to the parent.
func (t *tree) split(level int, isAppend bool) {
	p, parent := &t.path[level], &t.path[level-1]
	at := p.node.middle()
	if isAppend {
		at = p.node.len() - minNodeItems
	}
	upper := position{number: t.records.allocate(), node: join(p.node.from(at))}
	upperCount := int64(upper.node.len())
	separator := t.item(p.node, at)
	if level == t.height {
		separator.Name = t.separatingName(t.item(p.node, at-1), separator)
	} else {
		// The separator moves up, with the record of its name if it has one.
		upper.node = upper.node.with(0, 1, &Item{Value: separator.Value})
		upperCount = upper.node.countBefore(upper.node.len())
	}
	separator.Value = childValue(upper.number, upperCount)
	t.store(&upper)

	p.node = join(p.node.before(at))
	parent.node.addToChildCount(parent.at, -upperCount)
	parent.node = parent.node.with(parent.at+1, parent.at+1, &separator)
	t.chargeCopy(upper.node)
	t.chargeCopy(p.node)
	t.chargeCopy(parent.node)
}

// separatingName returns the shortest name that, with the order of high, is above low and not above high.
func (t *tree) separatingName(low, high Item) Text {
	if low.Order != high.Order {
		return Text{}
	}
	lowName, highName := low.Name.Bytes(), high.Name.Bytes()
	shared := 0
	for shared < len(lowName) && lowName[shared] == highName[shared] {
		shared++
	}
	return t.records.newName(highName[:shared+1])
}

// mergeUnderfull joins each underfull node of the path to a neighbour, and then takes away roots that have
// one child. A joined node may be overfull, and storePath then splits it evenly.
func (t *tree) mergeUnderfull() {
	for level := t.height; level > 0 && t.path[level].node.isUnderfull(); level-- {
		t.merge(level)
	}
	for t.height > 0 && t.path[0].node.len() == 1 && !t.path[1].node.isOverfull() {
		t.path = t.path[1:]
		t.height--
		t.records.free(t.path[0].number, len(t.path[0].node))
		t.path[0].number = 0
	}
}

// merge moves a neighbour's items into the path's node on a level. It keeps the position pointing at the
// same child.
func (t *tree) merge(level int) {
	p, parent := &t.path[level], &t.path[level-1]
	lowerAt := max(0, parent.at-1)
	neighbourAt := lowerAt
	if parent.at == 0 {
		neighbourAt = 1
	}
	neighbourNumber := parent.node.childNumber(neighbourAt)
	neighbour := t.loadPage(neighbourNumber)
	t.records.free(neighbourNumber, len(neighbour))
	lower, upper := p.node, neighbour
	if neighbourAt == lowerAt {
		lower, upper = neighbour, p.node
		p.at += neighbour.len()
	}

	separator := t.item(parent.node, lowerAt+1)
	if level == t.height {
		separator.Name.free()
	} else {
		// The separator moves down, with the record of its name if it has one.
		separator.Value = shortText(upper.childValue(0))
		upper = upper.with(0, 1, &separator)
	}
	p.node = join(lower.all(), upper.all())

	child := t.item(parent.node, lowerAt)
	child.Value = childValue(p.number, parent.node.childCount(lowerAt)+parent.node.childCount(lowerAt+1))
	parent.node = parent.node.with(lowerAt, lowerAt+2, &child)
	parent.at = lowerAt
	t.chargeCopy(p.node)
	t.chargeCopy(parent.node)
}
