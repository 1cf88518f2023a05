package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

func goRedisStandalone(addr, password string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Password: password})
}

func goRedisSentinel(nodes []string, password string) *redis.Client { // nodes: "127.0.0.1:7001", ...
	return redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: "quorill", SentinelAddrs: nodes, Password: password, SentinelPassword: password,
		DialTimeout: 30 * time.Second, // long enough to give up on a frozen Sentinel
	})
}

type goRedis struct{ *redis.Client }

func openGoRedis(sentinel bool, addrs []string, password string) library {
	if sentinel {
		return goRedis{goRedisSentinel(addrs, password)}
	}
	return goRedis{goRedisStandalone(addrs[0], password)}
}

func (r goRedis) tour(ctx context.Context, name string) string {
	todo, doing, count := name+":todo", name+":doing", name+":count"
	is[int64](1)(r.LPush(ctx, todo, "job").Result())
	is("job")(r.BLMove(ctx, todo, doing, "RIGHT", "LEFT", time.Second).Result())
	var removed, counted *redis.IntCmd
	must(r.Watch(ctx, func(tx *redis.Tx) error {
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
			removed = p.LRem(ctx, doing, 1, "job")
			p.Set(ctx, count, 1, time.Minute)
			counted = p.Incr(ctx, count)
			return nil
		})
		return err
	}, doing))
	is[int64](1)(removed.Result())
	is[int64](2)(counted.Result())

	s := r.Subscribe(ctx, name)
	_, err := s.Receive(ctx)
	must(err)
	is[int64](1)(r.Publish(ctx, name, "hello").Result())
	is("hello")((<-s.Channel()).Payload, s.Close())
	return r.Info(ctx, "server").Val()
}

func (r goRedis) createGroup(ctx context.Context, jobs string) error {
	return r.XGroupCreateMkStream(ctx, jobs, "workers", "0").Err()
}

func (r goRedis) exists(ctx context.Context, key string) (bool, error) {
	n, err := r.Exists(ctx, key).Result()
	return n > 0, err
}

func (r goRedis) add(ctx context.Context, jobs, n string) error {
	return r.XAdd(ctx, &redis.XAddArgs{Stream: jobs, ProducerID: "producer", IdempotentID: n, Values: []string{"n", n}}).Err()
}

func (r goRedis) consume(ctx context.Context, jobs, position string) error {
	read, err := r.XReadGroup(ctx, &redis.XReadGroupArgs{
		Group: "workers", Consumer: "w", Streams: []string{jobs, position}, Block: 100 * time.Millisecond,
	}).Result()
	if errors.Is(err, redis.Nil) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range read[0].Messages {
		consumed(fmt.Sprint(entry.Values["n"]))
		if err := r.XAck(ctx, jobs, "workers", entry.ID).Err(); err != nil {
			return err
		}
	}
	return nil
}
