package workload

import (
	"fmt"

	"quorill/internal/client"
	"quorill/jepsen/history"
)

// listStep pushes jobs, or takes one by a pop or a move. It usually removes a moved job from the second list.
func listStep(s *session, key history.Key) bool {
	take := &history.Op{Kind: history.Move}
	n := s.IntN(20)
	switch {
	case n < 6:
		return s.call(key, s.pipeline(func() *history.Op { return &history.Op{Kind: history.Push, Job: s.job()} })...)
	case n < 9 && !key.Long:
		// A pop loses its job if the reply is lost. The long list has only moves, so it must lose nothing.
		take.Kind = history.Pop
	}
	if s.IntN(4) > 0 {
		take.Block = s.randomBlockTime()
	}
	// Some work is dropped, and must stay in the second list.
	ok := s.call(key, take)
	if !ok || take.Jobs == nil || take.Kind == history.Pop || s.IntN(10) == 0 {
		return ok
	}
	return s.call(key, &history.Op{Kind: history.RemoveMoved, Job: take.Jobs[0]})
}

func encodeList(op *history.Op) []string {
	todo := op.Key.Name
	doing := op.Key.Name + ":doing"
	seconds := fmt.Sprint(op.Block.Seconds())
	switch {
	case op.Kind == history.Push:
		return []string{"RPUSH", todo, op.Job}
	case op.Kind == history.Move && op.Block > 0:
		return []string{"BLMOVE", todo, doing, "LEFT", "RIGHT", seconds}
	case op.Kind == history.Move:
		return []string{"LMOVE", todo, doing, "LEFT", "RIGHT"}
	case op.Kind == history.Pop && op.Count > 0:
		return []string{"BLMPOP", seconds, "1", todo, "LEFT"}
	case op.Kind == history.Pop && op.Block > 0:
		return []string{"BLPOP", todo, seconds}
	case op.Kind == history.Pop:
		return []string{"LPOP", todo}
	case op.Kind == history.RemoveMoved:
		return []string{"LREM", doing, "-1", op.Job}
	case op.Kind == history.Peek:
		return []string{"LINDEX", todo, "0"}
	case op.Kind == history.Moved:
		return []string{"LRANGE", doing, "0", "-1"}
	default:
		return []string{"LRANGE", todo, "0", "-1"}
	}
}

func decodeList(op *history.Op, reply client.Value) bool {
	switch {
	case op.Kind == history.Push, op.Kind == history.RemoveMoved:
		op.Number = int(reply.Int)
		return reply.Kind == client.Integer
	case op.Kind == history.Contents, op.Kind == history.Moved:
		op.Jobs = texts(reply)
		return reply.Kind == client.Array && !reply.Absent
	case reply.Absent:
		return true
	case op.Kind == history.Pop && op.Count > 0:
		op.Jobs = texts(reply.Field(op.Key.Name))
		return len(op.Jobs) == 1
	case op.Kind == history.Pop && op.Block > 0:
		reply = reply.Field(op.Key.Name)
	}
	op.Jobs = []string{reply.Text}
	return reply.Kind == client.Bulk
}

func texts(list client.Value) (all []string) {
	for _, item := range list.Items {
		all = append(all, item.Text)
	}
	return all
}
