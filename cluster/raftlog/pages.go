package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
)

// Bolt's file format, as far as checkPages needs it. Numbers are in the machine's byte order.
//
//	page             id u64 | flags u16 | count u16 | overflow pages u32 | count elements | their data
//	branch element   position of key u32 | key size u32 | child page u64
//	leaf element     flags u32 | position of key u32 | key size u32 | value size u32
//
// A position counts from the start of its element, and a value follows its key. The value of a
// bucket starts with its root page, which is zero if the bucket is stored inline. The first two
// pages are meta pages, and the one with the higher transaction number is in force.
const (
	pageHeaderBytes = 16
	elementBytes    = 16
	branchPage      = 0x01
	leafPage        = 0x02
	bucketElement   = 0x01

	metaPageSizeAt = pageHeaderBytes + 8
	metaRootAt     = pageHeaderBytes + 16
	metaPagesAt    = pageHeaderBytes + 40
	metaTxAt       = pageHeaderBytes + 48
	metaChecksumAt = pageHeaderBytes + 56
)

// checkPages checks the structure of a bolt file before bolt sees it. Given a bad
// meta page, bolt silently opens the transaction before, which would take back an
// acknowledged entry or a vote. Given a bad tree, it panics on a goroutine of its
// own, naming no file.
func checkPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	meta, err := readMeta(file, 0)
	if err != nil {
		return err
	}
	t := pageTree{file: file, pageBytes: int64(binary.NativeEndian.Uint32(meta[metaPageSizeAt:]))}
	second, err := readMeta(file, t.pageBytes)
	if err != nil {
		return err
	}
	if binary.NativeEndian.Uint64(second[metaTxAt:]) > binary.NativeEndian.Uint64(meta[metaTxAt:]) {
		meta = second
	}
	t.used = make([]bool, binary.NativeEndian.Uint64(meta[metaPagesAt:]))
	if info, err := file.Stat(); err != nil || info.Size() < int64(len(t.used))*t.pageBytes {
		return errors.Join(err, errors.New("the file is cut short"))
	}
	return t.check(binary.NativeEndian.Uint64(meta[metaRootAt:]), nil, nil)
}

func readMeta(file *os.File, offset int64) ([]byte, error) {
	meta := make([]byte, metaChecksumAt+8)
	if _, err := file.ReadAt(meta, offset); err != nil {
		return nil, fmt.Errorf("the file is cut short: %w", err)
	}
	hash := fnv.New64a()
	hash.Write(meta[pageHeaderBytes:metaChecksumAt])
	if hash.Sum64() != binary.NativeEndian.Uint64(meta[metaChecksumAt:]) {
		return nil, fmt.Errorf("checksum mismatch in the meta page at byte %d", offset)
	}
	return meta, nil
}

type pageTree struct {
	file      *os.File
	pageBytes int64
	used      []bool
}

type element struct {
	key []byte
	// child is the page below a branch's key, or the root of a leaf's bucket.
	child uint64
}

// check checks a page and those below it, whose keys must lie in [from, to).
func (t *pageTree) check(id uint64, from, to []byte) error {
	elements, branch, ok := t.read(id)
	for i, e := range elements {
		ok = ok && bytes.Compare(from, e.key) <= 0 && (to == nil || bytes.Compare(e.key, to) < 0) &&
			(i == 0 || bytes.Compare(elements[i-1].key, e.key) < 0)
	}
	if !ok {
		return fmt.Errorf("page %d is malformed", id)
	}
	for i, e := range elements {
		var err error
		switch {
		case branch && i+1 < len(elements):
			err = t.check(e.child, e.key, elements[i+1].key)
		case branch:
			err = t.check(e.child, e.key, to)
		case e.child != 0:
			err = t.check(e.child, nil, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// load returns a page with its overflow, unless it is misplaced or already in use.
func (t *pageTree) load(id uint64) (page []byte, ok bool) {
	page = make([]byte, pageHeaderBytes)
	if _, err := t.file.ReadAt(page, int64(id)*t.pageBytes); err != nil || binary.NativeEndian.Uint64(page) != id {
		return nil, false
	}
	span := 1 + uint64(binary.NativeEndian.Uint32(page[12:]))
	for n := id; n < id+span; n++ {
		if n >= uint64(len(t.used)) || t.used[n] {
			return nil, false
		}
		t.used[n] = true
	}
	page = make([]byte, int64(span)*t.pageBytes)
	_, err := t.file.ReadAt(page, int64(id)*t.pageBytes)
	return page, err == nil
}

func (t *pageTree) read(id uint64) (elements []element, branch, ok bool) {
	page, ok := t.load(id)
	if !ok {
		return nil, false, false
	}
	order := binary.NativeEndian
	flags := order.Uint16(page[8:])
	count := int(order.Uint16(page[10:]))
	branch = flags == branchPage
	if !branch && flags != leafPage || pageHeaderBytes+count*elementBytes > len(page) {
		return nil, false, false
	}
	for i := range count {
		b := page[pageHeaderBytes+i*elementBytes:]
		field := func(n int) int { return int(order.Uint32(b[4*n:])) }
		var e element
		var at, keyBytes, valueBytes int
		if branch {
			at, keyBytes = field(0), field(1)
			e.child = order.Uint64(b[8:])
		} else {
			at, keyBytes, valueBytes = field(1), field(2), field(3)
		}
		bucket := !branch && field(0)&bucketElement != 0
		if at+keyBytes+valueBytes > len(b) || bucket && valueBytes < 16 {
			return nil, false, false
		}
		e.key = bytes.Clone(b[at : at+keyBytes])
		if bucket {
			e.child = order.Uint64(b[at+keyBytes:])
		}
		elements = append(elements, e)
	}
	return elements, branch, true
}
