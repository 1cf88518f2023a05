package load

import (
	"encoding/binary"
	"errors"
	"time"
)

// endStamp marks the message that tells subscribers that no more will come. No real stamp is negative.
const endStamp time.Duration = -1

// consumeLoops makes the clients ready to receive, and returns the function that each of them is to run.
func (r *run) consumeLoops(clients []Client) (loops []func() error, err error) {
	for _, c := range clients {
		if r.Workload == Latency {
			loops = append(loops, func() error { return r.readAndAck(c) })
			continue
		}
		s, err := c.(*Conn).subscribe(r.PayloadBytes)
		if err != nil {
			return nil, err
		}
		loops = append(loops, func() error { return r.listen(s) })
	}
	return loops, nil
}

// stampOf returns when a payload was sent, counted from the start of the run.
func stampOf(payload []byte) time.Duration { return time.Duration(binary.BigEndian.Uint64(payload)) }

// recordReceipts records that messages with these stamps have just arrived. It overwrites the stamps.
func (r *run) recordReceipts(stamps []time.Duration) {
	if len(stamps) == 0 {
		return
	}
	now := time.Since(r.began)
	for i, stamp := range stamps {
		stamps[i] = now - stamp
	}
	r.timings.record(receiptStep, stamps...)
	r.received.Add(int64(len(stamps)))
	r.lastReceiptMicros.Store(now.Microseconds())
}

// readAndAck is a consumer of the Latency workload. It ends when a read after the producers' end finds nothing.
func (r *run) readAndAck(c Client) error {
	for {
		last := r.producersEnded.Load()
		var stamps []time.Duration
		got, err := c.Read(r.Batch, true, func(payload []byte) {
			if len(payload) >= StampBytes {
				stamps = append(stamps, stampOf(payload))
			}
		})
		r.recordReceipts(stamps)
		r.completed.Add(int64(got))
		if got > 0 {
			err = errors.Join(err, c.Ack())
		}
		if err != nil || got == 0 && last {
			return err
		}
	}
}

// listen is a subscriber of the Publish workload.
func (r *run) listen(s subscription) (err error) {
	var stamps []time.Duration
	for ended := false; !ended && err == nil; {
		stamps = stamps[:0]
		err = s.receive(func(payload []byte) {
			if stamp := stampOf(payload); stamp == endStamp {
				ended = true
			} else {
				stamps = append(stamps, stamp)
			}
		})
		r.recordReceipts(stamps)
	}
	return err
}

// publishEnd sends the message that ends the subscribers.
func (r *run) publishEnd(c *Conn) error {
	payload := make([]byte, r.PayloadBytes)
	stamp := endStamp
	binary.BigEndian.PutUint64(payload, uint64(stamp))
	return c.publish([][]byte{payload})
}
