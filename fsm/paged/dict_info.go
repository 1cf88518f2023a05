package paged

// Has reports whether the Dict has a name.
func (d *Dict) Has(name []byte) bool {
	_, found := d.Get(name)
	return found
}

// HeldBytes estimates the memory that the Dict takes while it is read or merged. That has a small bound,
// whatever the Dict's size.
func (d *Dict) HeldBytes() int64 {
	const dictBytes, itemBytes, treeBytes = 512, 112, 32 << 10
	if d.isTree {
		return treeBytes
	}
	return dictBytes + int64(len(d.inline)) + itemBytes*d.inlineCount
}

// IsSmall reports whether the Dict is inline, and at most one of its values has a record of its own.
func (d *Dict) IsSmall() bool { return !d.isTree && d.records.count <= 1 }
