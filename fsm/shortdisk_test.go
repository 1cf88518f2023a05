package fsm_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// Each case is one command, or a transaction if it has several, which are then parted by " ; ". An underscore
// after a colon stands for a space.
func TestAShortDiskTellsWorkersFromProducers(t *testing.T) {
	t.Parallel()
	r := newReplica(t)
	r.write("HSET rq:job:old data d", "HSET bull:q:1 data d", "HSET asynq:{q}:t:1 msg m")
	r.entry.DiskShort = true
	nowSeconds := r.entry.TimeMicros / 1e6
	symfony := func(addedSeconds int64) string { return fmt.Sprintf(`{"uniqid":"%x12345.678"}`, addedSeconds) }
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	const waited, fresh = `{"jid":"a","created_at":10.5,"enqueued_at":11}`, `{"jid":"a","created_at":10.5,"enqueued_at":10.51}`

	allowed := []string{
		"ZADD app:unacked_index 1 tag ; HSET app:unacked tag task",
		"ZREM unacked_index tag ; HDEL unacked tag ; RPUSH celery task",
		"SETEX celery-task-meta-1 60 result",
		`LPUSH celery {"parent_id":_"1","delivery_tag":_"2"}`,
		"HSET rq:job:old status queued ; RPUSH rq:queue:default old",
		"ZADD rq:scheduled:default 1 old",
		"HSET rq:worker:w state busy ; HSET rq:job:deleted status started",
		"ZADD retry 1 " + fresh, "ZADD app:dead 1 " + fresh, "RPUSH queue:default " + fresh,
		"LPUSH queue:default " + waited,
		`LPUSH queue:default {"jid":"a","created_at":1700000000000,"enqueued_at":1700000000500,"x":1}`,
		"XADD messages * message DelayStamp",
		"XADD messages * message " + encoded("DelayStamp"),
		"XADD messages * message " + encoded("aDelayStamp"),
		"XADD messages * message " + encoded("abDelayStamp"),
		"ZADD messages__queue NX 1 RedeliveryStamp",
		"ZADD messages__queue NX 1 " + symfony(nowSeconds-2),
		"HSET bull:q:1 progress 50 ; XADD bull:q:events * event progress",
		"HSET asynq:{q}:t:1 result r",
		"ZADD leases XX 2 job",
	}
	refused := []string{
		"SET k v", "HSET h f v", "ZADD z 1 m ; HSET h f v", "LPUSH jobs j ; LTRIM jobs 0 9",
		`LPUSH celery {"parent_id":_null,"delivery_tag":_"2"}`,
		"SETEX celery-task-meta-1 60 result ; LPUSH celery task",
		"HSET rq:job:new status queued ; RPUSH rq:queue:default new",
		"ZADD rq:scheduled:default 1 new",
		"ZADD schedule 1 " + fresh, "ZADD retry 1 other", "LPUSH queue:default " + fresh,
		"LPUSH queue:default " + waited + " " + waited,
		`LPUSH queue:default {"jid":"a","created_at":1700000000000,"enqueued_at":1700000000005}`,
		"XADD messages * message new",
		"ZADD messages__queue NX 1 " + symfony(nowSeconds),
		"HSET bull:q:2 data d", "HSET asynq:{q}:t:2 msg m",
	}
	run := func(text string) string {
		var steps [][]string
		for line := range strings.SplitSeq(text, " ; ") {
			args := strings.Fields(line)
			args[len(args)-1] = strings.ReplaceAll(args[len(args)-1], ":_", ": ")
			steps = append(steps, args)
		}
		request := execArgs(1, nil, steps...)
		if len(steps) == 1 {
			request.Commands = commands(steps...)
		}
		reply, _ := r.runAlone(request)
		return reply
	}
	for _, text := range allowed {
		if reply := run(text); strings.Contains(reply, "(error)") {
			t.Errorf("%s gave %s", text, reply)
		}
	}
	for _, text := range refused {
		if reply := run(text); !strings.Contains(reply, "OOM") {
			t.Errorf("%s gave %s", text, reply)
		}
	}
}

func TestTheFirstReleaseKnowsNoWorkers(t *testing.T) {
	t.Parallel()
	r := newUnmeteredReplica(t)
	r.entry.DiskShort = true
	expectContains(t, r.write("SET celery-task-meta-1 result").String(), "OOM")
}
