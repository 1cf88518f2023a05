package str

import (
	"bytes"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/meter"
)

// combinedBytesPerUnit is the meter's price for combining bytes, which is done one by one.
const combinedBytesPerUnit = 32

// A bitOperator combines the sources of a BITOP. It keeps two accumulators for each byte, x and y. Those
// start as the first source and as zero, add takes in each further source, and finish leaves the result in x.
type bitOperator struct {
	add                    func(x, y, source []byte)
	finish                 func(x, y byte) byte
	minSources, maxSources int
}

func addByAnd(x, _, source []byte) {
	for i, b := range source {
		x[i] &= b
	}
	clear(x[len(source):])
}

func addByOr(x, _, source []byte) {
	for i, b := range source {
		x[i] |= b
	}
}

// addByXor also gathers in y the bits that are set in more than one source.
func addByXor(x, y, source []byte) {
	for i, b := range source {
		y[i] |= x[i] & b
		x[i] ^= b
	}
}

// addToOthers gathers in y the bits of all sources but the first.
func addToOthers(_, y, source []byte) { addByOr(y, nil, source) }

func parseBitOperator(name []byte) (op bitOperator, known bool) {
	first := func(x, _ byte) byte { return x }
	onlyFirst := func(x, y byte) byte { return x &^ y }
	switch {
	case command.Is(name, "and"):
		return bitOperator{add: addByAnd, finish: first}, true
	case command.Is(name, "or"):
		return bitOperator{add: addByOr, finish: first}, true
	case command.Is(name, "xor"):
		return bitOperator{add: addByXor, finish: first}, true
	case command.Is(name, "one"):
		return bitOperator{add: addByXor, finish: onlyFirst}, true
	case command.Is(name, "not"):
		return bitOperator{finish: func(x, _ byte) byte { return ^x }, maxSources: 1}, true
	case command.Is(name, "diff"):
		return bitOperator{add: addToOthers, finish: onlyFirst, minSources: 2}, true
	case command.Is(name, "diff1"):
		return bitOperator{add: addToOthers, finish: func(x, y byte) byte { return y &^ x }, minSources: 2}, true
	case command.Is(name, "andor"):
		return bitOperator{add: addToOthers, finish: func(x, y byte) byte { return x & y }, minSources: 2}, true
	default:
		return bitOperator{}, false
	}
}

// combine returns a chunk of the result, of sizeBytes, or nil if that is all zeros.
func (op bitOperator) combine(m *meter.Meter, sources []reader, number, sizeBytes int) []byte {
	m.Charge(len(sources) * meter.Step)
	hasBits := slices.ContainsFunc(sources, func(r reader) bool { return len(r.chunk(number)) > 0 })
	if !hasBits && op.finish(0, 0) == 0 {
		return nil
	}

	x, y := make([]byte, sizeBytes), make([]byte, sizeBytes)
	for i, r := range sources {
		source := r.chunk(number)
		m.Charge(len(source)/combinedBytesPerUnit + sizeBytes/copiedBytesPerUnit)
		if i == 0 {
			copy(x, source)
		} else {
			op.add(x, y, source)
		}
	}
	m.Charge(sizeBytes / combinedBytesPerUnit)
	for i := range x {
		x[i] = op.finish(x[i], y[i])
	}
	if countLeading(x, 0) == len(x) {
		return nil
	}
	return x
}

func (cmd commands) bitop(c *command.Call) error {
	destination, names := c.Args[2], c.Args[3:]
	op, known := parseBitOperator(c.Args[1])
	switch {
	case !known:
		return command.ErrSyntax
	case op.maxSources > 0 && len(names) > op.maxSources:
		return command.Error("ERR BITOP NOT must be called with a single source key.")
	case len(names) < op.minSources:
		return command.Errorf("ERR BITOP %s must be called with at least two source keys.", bytes.ToUpper(c.Args[1]))
	}
	if err := command.CheckName("key", destination); err != nil {
		return err
	}
	sources := make([]reader, len(names))
	sizeBytes := 0
	for i, name := range names {
		s, err := find(c, name)
		if err != nil {
			return err
		}
		sources[i] = s.reader()
		sizeBytes = max(sizeBytes, s.sizeBytes)
	}

	if op.finish(0, 0) != 0 {
		c.Tx.Meter.Expect(sizeBytes / combinedBytesPerUnit) // no chunk can be skipped
	}
	// All of the result is computed first, since the destination may be a source.
	chunks := make([][]byte, countChunks(sizeBytes))
	storedBytes := 0
	for number := range chunks {
		chunks[number] = op.combine(c.Tx.Meter, sources, number, min(chunkBytes, sizeBytes-number*chunkBytes))
		storedBytes += len(chunks[number])
		c.Tx.Meter.Expect(storedBytes / meter.WrittenBytesPerUnit)
	}
	cmd.replaceWithChunks(c, destination, chunks, sizeBytes)
	c.Out.Int(int64(sizeBytes))
	return nil
}

// replaceWithChunks replaces the named key with a string, or deletes it if the string is empty.
func (cmd commands) replaceWithChunks(c *command.Call, name []byte, chunks [][]byte, sizeBytes int) {
	if old := keyspace.Of(c).Lookup(name); old.Type != keyspace.None {
		cmd.Delete(c, name, old)
	}
	if sizeBytes == 0 {
		return
	}
	s := value{tx: c.Tx}
	cmd.overwrite(c, name, &s, sizeBytes-1, []byte{0})
	if !s.chunked() {
		cmd.overwrite(c, name, &s, 0, chunks[0])
		return
	}
	for number, chunk := range chunks {
		s.overwriteChunks(number*chunkBytes, chunk)
	}
	s.saveHeader()
}
