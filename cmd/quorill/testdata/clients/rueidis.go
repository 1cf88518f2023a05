package main

import (
	"context"
	"time"

	"github.com/redis/rueidis"
)

func rueidisStandalone(addr, password string) (rueidis.Client, error) {
	return rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{addr}, Password: password})
}

func rueidisSentinel(nodes []string, password string) (rueidis.Client, error) { // nodes: "127.0.0.1:7001", ...
	return rueidis.NewClient(rueidis.ClientOption{
		InitAddress: nodes, Password: password,
		Sentinel: rueidis.SentinelOption{MasterSet: "quorill", Password: password},
	})
}

type rue struct{ rueidis.Client }

func openRueidis(sentinel bool, addrs []string, password string) library {
	var r rue
	var err error
	if sentinel {
		r.Client, err = rueidisSentinel(addrs, password)
	} else {
		r.Client, err = rueidisStandalone(addrs[0], password)
	}
	must(err)
	return r
}

func (r rue) tour(ctx context.Context, name string) string {
	todo, doing, count := name+":todo", name+":doing", name+":count"
	is[int64](1)(r.Do(ctx, r.B().Lpush().Key(todo).Element("job").Build()).AsInt64())
	is("job")(r.Do(ctx, r.B().Blmove().Source(todo).Destination(doing).Right().Left().Timeout(1).Build()).ToString())
	must(r.Dedicated(func(c rueidis.DedicatedClient) error {
		replies, err := c.DoMulti(ctx, c.B().Watch().Key(doing).Build(), c.B().Multi().Build(),
			c.B().Lrem().Key(doing).Count(1).Element("job").Build(), c.B().Set().Key(count).Value("1").Ex(time.Minute).Build(),
			c.B().Incr().Key(count).Build(), c.B().Exec().Build())[5].ToArray()
		must(err)
		is[int64](1)(replies[0].AsInt64())
		is[int64](2)(replies[2].AsInt64())

		messages := make(chan string, 1)
		c.SetPubSubHooks(rueidis.PubSubHooks{OnMessage: func(m rueidis.PubSubMessage) { messages <- m.Message }})
		must(c.Do(ctx, c.B().Subscribe().Channel(name).Build()).Error())
		is[int64](1)(r.Do(ctx, r.B().Publish().Channel(name).Message("hello").Build()).AsInt64())
		is("hello")(<-messages, nil)
		return nil
	}))
	info, err := r.Do(ctx, r.B().Info().Section("server").Build()).ToString()
	must(err)
	return info
}

func (r rue) createGroup(ctx context.Context, jobs string) error {
	return r.Do(ctx, r.B().XgroupCreate().Key(jobs).Group("workers").Id("0").Mkstream().Build()).Error()
}

func (r rue) exists(ctx context.Context, key string) (bool, error) {
	return r.Do(ctx, r.B().Exists().Key(key).Build()).AsBool()
}

func (r rue) add(ctx context.Context, jobs, n string) error {
	return r.Do(ctx, r.B().Arbitrary("XADD").Keys(jobs).Args("IDMP", "producer", n, "*", "n", n).Build()).Error()
}

func (r rue) consume(ctx context.Context, jobs, position string) error {
	read, err := r.Do(ctx, r.B().Xreadgroup().Group("workers", "w").Block(100).Streams().Key(jobs).Id(position).Build()).AsXRead()
	if err != nil && !rueidis.IsRedisNil(err) {
		return err
	}
	for _, entry := range read[jobs] {
		consumed(entry.FieldValues["n"])
		if err := r.Do(ctx, r.B().Xack().Key(jobs).Group("workers").Id(entry.ID).Build()).Error(); err != nil {
			return err
		}
	}
	return nil
}
