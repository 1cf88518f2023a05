package workload

import (
	"fmt"
	"slices"
	"strconv"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// Scores are as large as those of BullMQ's delayed jobs, so that a lost digit shows. They are few, so that ties occur.
const (
	leastScore = 1 << 52
	scoreCount = 100
)

func (s *session) randomScore() int64 { return leastScore + s.Int64N(scoreCount) }

func (s *session) schedule() *history.Op {
	return &history.Op{Kind: history.Push, Job: s.job(), Score: s.randomScore()}
}

func (s *session) readDue() *history.Op {
	return &history.Op{Kind: history.Due, Score: s.randomScore(), Count: 1 + s.IntN(4)}
}

// scheduleStep adds jobs, pops the first, or reads those that are due and then competes to remove them.
func scheduleStep(s *session, key history.Key) bool {
	// A pop whose reply is lost can have taken any job. The long key has none, so it must account for each by name.
	mayPop := !key.Long
	switch n := s.IntN(20); {
	case n < 5:
		return s.call(key, s.pipeline(func() *history.Op {
			if mayPop && s.IntN(6) == 0 {
				return &history.Op{Kind: history.Pop}
			}
			return s.schedule()
		})...)
	case n < 9 && mayPop:
		return s.call(key, &history.Op{Kind: history.Pop})
	case n < 15 && mayPop:
		return s.call(key, &history.Op{Kind: history.Pop, Count: s.IntN(2), Block: s.randomBlockTime()})
	}
	due := s.readDue()
	ok := s.call(key, due)
	if !ok || len(due.Jobs) == 0 {
		return ok
	}
	var removals []*history.Op
	for _, job := range due.Jobs {
		removals = append(removals, &history.Op{Kind: history.Remove, Job: job})
	}
	return s.call(key, removals...)
}

func encodeSchedule(op *history.Op) []string {
	key := op.Key.Name
	seconds := fmt.Sprint(op.Block.Seconds())
	switch {
	case op.Kind == history.Push:
		return []string{"ZADD", key, fmt.Sprint(op.Score), op.Job}
	case op.Kind == history.Pop && op.Count > 0:
		return []string{"BZMPOP", seconds, "1", key, "MIN"}
	case op.Kind == history.Pop && op.Block > 0:
		return []string{"BZPOPMIN", key, seconds}
	case op.Kind == history.Pop:
		return []string{"ZPOPMIN", key}
	case op.Kind == history.Due:
		return []string{"ZRANGEBYSCORE", key, "-inf", fmt.Sprint(op.Score), "WITHSCORES", "LIMIT", "0", fmt.Sprint(op.Count)}
	case op.Kind == history.Remove:
		return []string{"ZREM", key, op.Job}
	default:
		return []string{"ZRANGE", key, "0", "-1", "WITHSCORES"}
	}
}

func decodeSchedule(op *history.Op, reply client.Value) bool {
	switch {
	case op.Kind == history.Push, op.Kind == history.Remove:
		op.Number = int(reply.Int)
		return reply.Kind == client.Integer && (op.Number == 0 || op.Number == 1)
	case reply.Kind != client.Array:
		return false
	case reply.Absent:
		return op.Block > 0
	case op.Kind == history.Pop && op.Count > 0:
		popped := reply.Field(op.Key.Name).Items
		return len(popped) == 1 && decodeScored(op, texts(popped[0])) && len(op.Jobs) == 1
	case op.Kind == history.Pop && op.Block > 0:
		words := texts(reply)
		return len(words) == 3 && words[0] == op.Key.Name && decodeScored(op, words[1:])
	default:
		return decodeScored(op, texts(reply)) && (op.Final || len(op.Jobs) <= max(1, op.Count))
	}
}

// decodeScored reads jobs, each of which is followed by its score.
func decodeScored(op *history.Op, words []string) bool {
	if len(words)%2 != 0 {
		return false
	}
	for pair := range slices.Chunk(words, 2) {
		score, err := strconv.ParseInt(pair[1], 10, 64)
		if err != nil {
			return false
		}
		op.Jobs = append(op.Jobs, pair[0])
		op.Scores = append(op.Scores, score)
	}
	return true
}
