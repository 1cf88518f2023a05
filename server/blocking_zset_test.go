package server_test

import (
	"fmt"
	"testing"
)

func TestEachAdditionServesTheOldestWaiterAsInRedis(t *testing.T) {
	c := startThree(t)
	var waiters []user
	for i := range 4 {
		waiters = append(waiters, connect(t, c.addrs[i%3]))
		block(waiters[i], connect(t, c.addrs[i%3]), "BZPOPMIN z 0")
	}
	// Each of these would go ahead of the member before it, or find that member still there.
	producer := connect(t, c.addrs[1])
	producer.send("ZADD z 5 a", "ZADD z 4 b", "ZADD z 4 b", "ZINCRBY z 1 b", "ZCARD z")
	producer.expect("1", "1", "1", `"1"`, "0")
	for i, want := range []string{`"a", "5"`, `"b", "4"`, `"b", "4"`, `"b", "1"`} {
		waiters[i].expect(`["z", ` + want + `]`)
	}
	c.Agree()
}

func TestAWaiterThatIsGoneTakesNoMember(t *testing.T) {
	c := startThree(t)
	leader, follower, _ := c.Roles()
	gone, waiter, observer := connect(t, c.addrs[follower]), connect(t, c.addrs[follower]), connect(t, c.addrs[follower])
	block(gone, observer, "BZPOPMIN z 0")
	block(waiter, observer, "BZMPOP 0 1 z MAX COUNT 5")
	must(t, gone.Close())
	observer.awaitBlocked(1)
	connect(t, c.addrs[leader]).check("ZADD z 1 a 2 b", "2")
	waiter.expect(`["z", [["b", "2"], ["a", "1"]]]`)
}

func TestEachMemberIsPoppedOnceWhileNewOnesKeepGoingAhead(t *testing.T) {
	const perWorker = 30
	c := startThree(t)
	var workers []user
	for _, addr := range c.addrs {
		w := connect(t, addr)
		workers = append(workers, w)
		for range perWorker {
			w.send("BZPOPMIN z 0")
		}
	}
	producer := connect(t, c.addrs[0])
	waiting := map[string]bool{}
	for i := range perWorker * len(workers) {
		waiting[fmt.Sprint("job", i)] = true
		producer.send(fmt.Sprint("ZADD z ", -i, " job", i))
	}
	for _, w := range workers {
		for range perWorker {
			name := w.receive().Items[1].Text
			if !waiting[name] {
				t.Fatalf("%s was popped twice", name)
			}
			delete(waiting, name)
		}
	}
	workers[0].check("EXISTS z", "0")
	c.Agree()
}
