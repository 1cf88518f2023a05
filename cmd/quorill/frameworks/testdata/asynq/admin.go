package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hibiken/asynq"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func admin(server asynq.RedisConnOpt) {
	inspector := asynq.NewInspector(server)
	inspectWorkload(inspector)
	manageTasks(inspector, asynq.NewClient(server))
}

func inspectWorkload(inspector *asynq.Inspector) {
	queues := must(inspector.Queues())
	slices.Sort(queues)
	expect(fmt.Sprint(queues), "[default high low]")
	expect(len(must(inspector.Servers())), 1)

	info := must(inspector.GetQueueInfo("default"))
	expect(info.Size, info.Completed+info.Archived)
	expect(info.MemoryUsage > 0, true)
	days := must(inspector.History("default", 2))
	expect(days[0].Processed+days[1].Processed, info.ProcessedTotal)
	expect(must(inspector.ListArchivedTasks("default"))[0].LastErr, "planned")
	expect(len(must(inspector.ListCompletedTasks("default", asynq.PageSize(2), asynq.Page(2)))), 2)
	expect(len(must(inspector.ListActiveTasks("default"))), 0)
	expect(len(must(inspector.ListRetryTasks("default"))), 0)
	expect(must(inspector.DeleteAllCompletedTasks("default")), info.Completed)
	expect(must(inspector.DeleteAllArchivedTasks("default")), info.Archived)
}

// manageTasks uses a queue that no worker reads.
func manageTasks(inspector *asynq.Inspector, producer *asynq.Client) {
	const queue = "admin"
	add := func(id string, options ...asynq.Option) error {
		_, err := producer.Enqueue(asynq.NewTask("job", nil), append(options, asynq.Queue(queue), asynq.TaskID(id))...)
		return err
	}
	check(add("first", asynq.Unique(time.Hour)))
	expect(errors.Is(add("twin", asynq.Unique(time.Hour)), asynq.ErrDuplicateTask), true)
	expect(errors.Is(add("first"), asynq.ErrTaskIDConflict), true)
	check(add("later", asynq.ProcessIn(time.Hour)))
	check(add("grouped", asynq.Group("group")))

	check(inspector.PauseQueue(queue))
	expect(must(inspector.GetQueueInfo(queue)).Paused, true)
	check(inspector.UnpauseQueue(queue))

	expect(must(inspector.ListPendingTasks(queue))[0].ID, "first")
	check(inspector.UpdateTaskPayload(queue, "later", []byte("changed")))
	expect(string(must(inspector.ListScheduledTasks(queue))[0].Payload), "changed")
	expect(*must(inspector.Groups(queue))[0], asynq.GroupInfo{Group: "group", Size: 1})
	expect(must(inspector.ListAggregatingTasks(queue, "group"))[0].ID, "grouped")

	expect(must(inspector.RunAllAggregatingTasks(queue, "group")), 1)
	expect(must(inspector.RunAllScheduledTasks(queue)), 1)
	expect(must(inspector.ArchiveAllPendingTasks(queue)), 3)
	check(inspector.RunTask(queue, "first"))
	check(inspector.ArchiveTask(queue, "first"))
	check(inspector.DeleteTask(queue, "later"))
	expect(errors.Is(inspector.DeleteTask(queue, "later"), asynq.ErrTaskNotFound), true)
	expect(must(inspector.RunAllArchivedTasks(queue)), 2)

	expect(errors.Is(inspector.DeleteQueue(queue, false), asynq.ErrQueueNotEmpty), true)
	check(inspector.DeleteQueue(queue, true))
	expect(slices.Contains(must(inspector.Queues()), queue), false)
}
