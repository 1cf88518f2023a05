// Command asynq-jobs runs asynq for the framework tests. ../README.md describes its roles.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

func plain(addr, password string) asynq.RedisClientOpt {
	return asynq.RedisClientOpt{Addr: addr, Password: password, ReadTimeout: 10 * time.Second}
}

func sentinel(nodes []string, password string) asynq.RedisFailoverClientOpt { // nodes: "127.0.0.1:7001", ...
	return asynq.RedisFailoverClientOpt{
		MasterName: "quorill", SentinelAddrs: nodes, Password: password, SentinelPassword: password,
		ReadTimeout: 10 * time.Second,
	}
}

// impatient has asynq's default timeout of 3 s and makes no second attempt, so that a later reply is an error.
type impatient struct{ asynq.RedisClientOpt }

func (o impatient) MakeRedisClient() any {
	o.ReadTimeout = 3 * time.Second
	client := o.RedisClientOpt.MakeRedisClient().(*redis.Client)
	client.Options().MaxRetries = 0
	return client
}

func main() {
	nodes := strings.Split(os.Getenv("NODES"), ",")
	var server asynq.RedisConnOpt = impatient{plain(nodes[0], os.Getenv("PASSWORD"))}
	if len(nodes) > 1 {
		server = sentinel(nodes, os.Getenv("PASSWORD"))
	}
	map[string]func(asynq.RedisConnOpt){"client": client, "worker": worker, "admin": admin}[os.Args[1]](server)
}

func kindOf(id string) string {
	kind, _, _ := strings.Cut(id, "-")
	return kind
}

func queueOf(id string) string {
	if kind := kindOf(id); kind == "low" || kind == "high" {
		return kind
	}
	return "default"
}

func client(server asynq.RedisConnOpt) {
	producer := asynq.NewClient(server)
	inspector := asynq.NewInspector(server)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var reply string
		var err error
		if request, id, _ := strings.Cut(lines.Text(), " "); request == "enqueue" {
			err = enqueue(producer, id)
		} else {
			reply, err = state(inspector, id)
		}
		if err != nil {
			fmt.Printf("error %q\n", err)
		} else {
			fmt.Println("ok", reply)
		}
	}
}

func enqueue(producer *asynq.Client, id string) error {
	options := []asynq.Option{asynq.TaskID(id), asynq.Queue(queueOf(id)), asynq.MaxRetry(2), asynq.Retention(time.Hour)}
	if kindOf(id) == "delayed" {
		options = append(options, asynq.ProcessIn(2*time.Second))
	}
	_, err := producer.Enqueue(asynq.NewTask("job", []byte(id)), options...)
	return err
}

func state(inspector *asynq.Inspector, id string) (string, error) {
	task, err := inspector.GetTaskInfo(queueOf(id), id)
	switch {
	case err != nil:
		return "", err
	case task.State == asynq.TaskStateCompleted:
		return "completed " + string(task.Result), nil
	case task.State == asynq.TaskStateArchived:
		return "failed", nil
	default:
		return task.State.String(), nil
	}
}

func worker(server asynq.RedisConnOpt) {
	log.Fatal(asynq.NewServer(server, asynq.Config{
		Concurrency:              2,
		Queues:                   map[string]int{"high": 3, "default": 2, "low": 1},
		StrictPriority:           true,
		TaskCheckInterval:        100 * time.Millisecond,
		DelayedTaskCheckInterval: 200 * time.Millisecond,
		RetryDelayFunc:           func(int, error, *asynq.Task) time.Duration { return 100 * time.Millisecond },
		LogLevel:                 asynq.WarnLevel,
	}).Run(asynq.HandlerFunc(perform)))
}

func perform(ctx context.Context, task *asynq.Task) error {
	id := string(task.Payload())
	retries, _ := asynq.GetRetryCount(ctx)
	if kindOf(id) == "failed" || kindOf(id) == "retried" && retries == 0 {
		fmt.Println("threw", id)
		return errors.New("planned")
	}
	fmt.Println("ran", id)
	_, err := task.ResultWriter().Write([]byte(strings.ToUpper(id)))
	return err
}
