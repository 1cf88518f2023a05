package pubsub

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"quorill/fsm/command"
	"quorill/fsm/resp"
)

// startHub returns a running hub that has no peers. It is for use in a synctest bubble.
func startHub(t *testing.T) *Hub {
	counts := &Counts{own: table{}}
	for kind := range kinds {
		counts.totals[kind] = map[string]int64{}
	}
	h := NewHub(counts)
	go h.Run(t.Context())
	return h
}

func subscribe(t *testing.T, h *Hub, topics ...Topic) *Subscriber {
	s := h.NewSubscriber(func(why Loss) { t.Errorf("a subscriber was dropped: %v", why) })
	t.Cleanup(s.Close)
	if _, err := s.Subscribe(topics); err != nil {
		t.Fatal(err)
	}
	return s
}

func publish(h *Hub, payloads ...string) {
	var messages []command.Message
	for _, payload := range payloads {
		messages = append(messages, command.Message{Channel: []byte("c"), Payload: []byte(payload)})
	}
	h.Publish(messages)
	synctest.Wait()
}

type recorder struct {
	bytes.Buffer
	writes int
}

func (r *recorder) Write(b []byte) (int, error) {
	r.writes++
	return r.Buffer.Write(b)
}

func TestMessagesOfOneLogEntryShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startHub(t)
		var subscribers []*Subscriber
		got := make([]recorder, 4)
		for i := range got {
			s := subscribe(t, h, Topic{"c", Channel}, Topic{"*", Pattern})
			subscribers = append(subscribers, s)
			go func() {
				for s.Await() {
					_, _ = s.Send(&got[i], resp.RESP3)
				}
			}()
		}
		// The last subscriber takes the place of the first, and must be found there when it leaves.
		subscribers[0].Close()
		subscribers[3].Close()
		synctest.Wait()

		want := resp.Writer{Protocol: resp.RESP3}
		var payloads []string
		for i := range 100 {
			payloads = append(payloads, fmt.Sprint(i))
			want.Push(3)
			want.Field("message").Field("c").String(payloads[i])
			want.Push(4)
			want.Field("pmessage").Field("*").Field("c").String(payloads[i])
		}
		publish(h, payloads...)
		text := string(want.Take())
		for i, wanted := range []string{"", text, text, ""} {
			if got[i].String() != wanted || got[i].writes > 1 {
				t.Errorf("subscriber %d got, in %d writes, %.200q", i, got[i].writes, got[i].String())
			}
		}
	})
}

// waitOfPublisher returns how long AwaitDelivery takes by the bubble's clock.
func waitOfPublisher(h *Hub) time.Duration {
	began := time.Now()
	h.AwaitDelivery(context.Background())
	return time.Since(began)
}

func TestPublishersWaitForTheNodeAndNotForASlowSubscriber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startHub(t)
		large := strings.Repeat("m", maxDueBytes)
		subscribe(t, h, Topic{"c", Channel}) // it never takes a message
		publish(h, large, large)
		if waited := waitOfPublisher(h); waited != 0 {
			t.Fatalf("a slow subscriber held a publisher for %v", waited)
		}

		// This one is ready for more, and stands for one whose goroutine has yet to be run.
		ready := subscribe(t, h, Topic{"c", Channel})
		go ready.Await()
		synctest.Wait()
		h.dispatch(newMessage(command.Message{Channel: []byte("c"), Payload: []byte(large)}), nil)
		if waited := waitOfPublisher(h); waited != maxPublisherWait {
			t.Fatalf("while the node stayed behind, a publisher waited %v", waited)
		}
		time.AfterFunc(time.Millisecond, h.wakeSubscribers)
		if waited := waitOfPublisher(h); waited != time.Millisecond {
			t.Fatalf("the node caught up in 1 ms, and a publisher waited %v", waited)
		}
	})
}
