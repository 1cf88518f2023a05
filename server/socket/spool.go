package socket

const minSpoolPieceBytes = 64

// A spool is a queue of input that has been read ahead. It is held in pieces, so that growing
// copies nothing.
type spool struct {
	budget *Budget
	pieces [][]byte
	// readOffset is how much of the first piece has been taken out.
	readOffset int
	// heldBytes is the capacity of the pieces. budgetedBytes of that have been acquired from the budget.
	heldBytes, budgetedBytes int
}

// room returns the unused end of the last piece, which it adds if need be. It returns nil if the
// spool may not grow.
func (s *spool) room() []byte {
	if len(s.pieces) > 0 {
		if last := s.pieces[len(s.pieces)-1]; len(last) < cap(last) {
			return last[len(last):cap(last)]
		}
	}
	sizeBytes := min(max(minSpoolPieceBytes, s.heldBytes), maxPieceBytes)
	if s.heldBytes+sizeBytes > MaxAheadBytes {
		return nil
	}
	extraBytes := max(0, s.heldBytes+sizeBytes-unbudgetedBytes-s.budgetedBytes)
	if extraBytes > 0 && !s.budget.TryAcquire(extraBytes) {
		return nil
	}
	piece := make([]byte, sizeBytes)
	s.pieces = append(s.pieces, piece[:0])
	s.heldBytes += sizeBytes
	s.budgetedBytes += extraBytes
	return piece
}

// extend adds the first n bytes of the room to the queue.
func (s *spool) extend(n int) {
	last := &s.pieces[len(s.pieces)-1]
	*last = (*last)[:len(*last)+n]
}

// read moves the oldest bytes into b.
func (s *spool) read(b []byte) (n int) {
	for n < len(b) && len(s.pieces) > 0 {
		copied := copy(b[n:], s.pieces[0][s.readOffset:])
		n += copied
		s.readOffset += copied
		if s.readOffset == len(s.pieces[0]) {
			s.dropFirst()
		}
	}
	return n
}

func (s *spool) dropFirst() {
	s.heldBytes -= cap(s.pieces[0])
	s.pieces[0] = nil
	s.pieces = s.pieces[1:]
	s.readOffset = 0
	neededBytes := max(0, s.heldBytes-unbudgetedBytes)
	s.budget.Release(s.budgetedBytes - neededBytes)
	s.budgetedBytes = neededBytes
}

func (s *spool) clear() {
	for len(s.pieces) > 0 {
		s.dropFirst()
	}
}
