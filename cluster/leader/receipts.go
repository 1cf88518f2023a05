package leader

import (
	"sync"

	"quorill/fsm"
)

// These bound the receipts that are kept for one origin. They can be small: an origin has few
// batches in flight when its link breaks, and gets few more receipts before it is back.
const (
	maxKeptReceipts     = 1024
	maxKeptReceiptBytes = 8 << 20
)

// An EncodedReceipt is an fsm.Receipt as it is sent to another node.
type EncodedReceipt struct {
	// Sequence is the number of the origin's last batch that has been applied.
	Sequence uint64
	// Index is that of the log entry, or zero if the receipt has no outcomes.
	Index uint64
	Body  []byte
}

// A receiptLog passes an origin's receipts to its link, and keeps the newest so as to repeat
// them on the next link. Otherwise those that are lost with a link would reach the origin only
// through its own copy of the log, which may be far behind, or skip them by a snapshot.
type receiptLog struct {
	encode func(*fsm.Receipt) EncodedReceipt

	mu        sync.Mutex
	kept      []EncodedReceipt
	keptBytes int
	// deliver is nil while the origin has no link.
	deliver func(EncodedReceipt)
}

func (l *receiptLog) add(receipt *fsm.Receipt) {
	encoded := l.encode(receipt)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deliver != nil {
		l.deliver(encoded)
	}
	if encoded.Index == 0 {
		return
	}
	l.kept = append(l.kept, encoded)
	l.keptBytes += cap(encoded.Body)
	for len(l.kept) > maxKeptReceipts || l.keptBytes > maxKeptReceiptBytes {
		l.keptBytes -= cap(l.kept[0].Body)
		l.kept[0] = EncodedReceipt{}
		l.kept = l.kept[1:]
	}
}

// follow delivers the kept receipts of log entries after an index, and then each new one.
func (l *receiptLog) follow(afterIndex uint64, deliver func(EncodedReceipt)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, receipt := range l.kept {
		if receipt.Index > afterIndex {
			deliver(receipt)
		}
	}
	l.deliver = deliver
}

func (l *receiptLog) unfollow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deliver = nil
}
