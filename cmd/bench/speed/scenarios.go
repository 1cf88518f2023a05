package speed

import (
	"time"

	"quorill/cmd/bench/system"
	"quorill/cmd/quorill/load"
)

const (
	payloadBytes = 100
	// linkDelay is added each way between the nodes, in the scenarios that are delayed.
	linkDelay       = 10 * time.Millisecond
	roundTripMillis = float64(2 * linkDelay / time.Millisecond)
)

// A scenario is a load, and the row of a table that shows its results.
type scenario struct {
	// id names the load. Scenarios with the same id show different figures of one measurement.
	id, title string
	job       system.Job
	// bullMQ, unless empty, is the mode of the BullMQ script, which runs in place of the job's workload.
	bullMQ  string
	delayed bool
	// others are the contenders that run it beside Quorill.
	others []string
	// medianOf names the step whose median time is shown. If it is empty, the rate is shown.
	medianOf    string
	comparisons []comparison
}

// A section is a table of scenarios.
type section struct {
	heading   string
	scenarios []scenario
}

func sections() []section {
	return []section{
		{"Appends a second", appends()},
		{"Messages a second", queues()},
		{"Median delay at 100 a second", latencies()},
		{"Commands a second", manyKeysAndReads()},
		{"Pub/sub", pubSub()},
		{"With 10 ms each way between the nodes", overDelayedLinks()},
		{"BullMQ's jobs a second, at concurrency 50", bullMQ()},
	}
}

func job(workload string, connections, batch int) system.Job {
	return system.Job{
		Plan: load.Plan{Workload: workload, Connections: connections, Batch: batch, PayloadBytes: payloadBytes},
	}
}

func throughFollower(j system.Job) system.Job {
	j.ThroughFollower = true
	return j
}

func overKeys(keys int, j system.Job) system.Job {
	j.Keys = keys
	return j
}

// onFollower returns a scenario that repeats this one through a follower, and compares the two.
func (s scenario) onFollower(title string, goal target) scenario {
	s.comparisons = []comparison{{ownResult(s.id, "the leader"), goal}}
	s.id += "-follower"
	s.title = title
	s.job = throughFollower(s.job)
	s.others = nil
	return s
}

func appends() []scenario {
	appending := func(id, title string, connections, batch, bytes int, ratio float64) scenario {
		j := job(load.Append, connections, batch)
		j.PayloadBytes = bytes
		return scenario{
			id: id, title: title, job: j, others: []string{redis, nats, rabbitMQ},
			comparisons: []comparison{{bestOf(redis, nats, rabbitMQ), atLeast(ratio)}},
		}
	}
	single := appending("append-50", "50 connections", 50, 1, payloadBytes, 2)
	pipelined := appending("append-50x32", "50 pipelines of 32", 50, 32, payloadBytes, 2)
	return []scenario{
		appending("append-1", "1 connection, 100 B", 1, 1, payloadBytes, 1.5),
		appending("append-8", "8 connections", 8, 1, payloadBytes, 2),
		single,
		pipelined,
		appending("append-4k", "4 KiB, 50 pipelines of 4", 50, 4, 4<<10, 1.25),
		appending("append-256k", "256 KiB, 8 connections", 8, 1, 256<<10, 1.25),
		single.onFollower("50 connections, through a follower", target{}),
		pipelined.onFollower("50 pipelines of 32, through a follower", target{}),
	}
}

// RabbitMQ has no part in these, as it does not confirm acknowledgements.
func queues() []scenario {
	return []scenario{
		{
			id: "cycle", title: "Add, read and ack, 50 batches of 10", job: job(load.Cycle, 50, 10),
			others: []string{redis, nats}, comparisons: []comparison{{bestOf(redis), atLeast(3)}},
		},
		{
			id: "list", title: "Push and pop, 50 batches of 10", job: job(load.List, 50, 10),
			others: []string{redis}, comparisons: []comparison{{against: bestOf(redis)}},
		},
	}
}

func latencies() []scenario {
	paced := job(load.Latency, 2, 1)
	paced.Rate = 100
	of := func(title, step string) scenario {
		return scenario{
			id: "latency", title: title, job: paced, medianOf: step, others: []string{redis, nats, rabbitMQ},
			comparisons: []comparison{{against: bestOf(redis, nats, rabbitMQ)}},
		}
	}
	return []scenario{of("Of an append", "add"), of("From an append to a blocked reader", "receipt")}
}

func manyKeysAndReads() []scenario {
	setting := func(id, title string, batch int) scenario {
		return scenario{
			id: id, title: title, job: job(load.Set, 50, batch), others: []string{released, redis},
			comparisons: []comparison{{bestOf(released), atLeast(3)}},
		}
	}
	reading := scenario{
		id: "get", title: "GET, 50 connections", job: overKeys(1000, job(load.Get, 50, 1)),
		others: []string{loneRedis}, comparisons: []comparison{{bestOf(loneRedis), atLeast(0.6)}},
	}
	return []scenario{
		{
			id: "streams", title: "XADD over 10,000 streams, 50 pipelines of 32",
			job: overKeys(10_000, job(load.Append, 50, 32)), others: []string{redis},
			comparisons: []comparison{{ownResult("append-50x32", "one stream"), atLeast(0.6)}},
		},
		setting("set-50", "SET of new keys, 50 connections", 1),
		setting("set-50x32", "SET of new keys, 50 pipelines of 32", 32),
		reading,
		reading.onFollower("GET, 50 connections, through a follower", atLeast(0.8)),
	}
}

func pubSub() []scenario {
	publishing := func(id, title string, batch, subscribers int, goal target) scenario {
		j := job(load.Publish, 50, batch)
		j.Subscribers = subscribers
		return scenario{
			id: id, title: title, job: j, others: []string{released, loneRedis},
			comparisons: []comparison{{bestOf(released), goal}},
		}
	}
	fanOut := publishing("publish-fanout", "PUBLISH a second to 1,000 subscribers, 50 connections", 1, 1000, target{})
	delay := fanOut
	delay.title = "Their median delay"
	delay.medianOf = "receipt"
	delay.comparisons = []comparison{{fixed(100, "100 ms"), atMost(1)}}
	return []scenario{
		publishing("publish-50", "PUBLISH a second to one subscriber, 50 connections", 1, 1, atLeast(3)),
		publishing("publish-50x32", "The same, 50 pipelines of 32", 32, 1, atLeast(3)),
		fanOut,
		delay,
	}
}

func overDelayedLinks() []scenario {
	const connections = 50
	allowed := fixed(connections*1000/roundTripMillis, "what the round trip allows")
	// A tenth of a round trip is left for the work itself.
	oneRoundTrip := atMost(1.1)
	reading := func(id, title string, j system.Job, goal target) scenario {
		return scenario{
			id: id, title: title, job: j, delayed: true, medianOf: "get",
			comparisons: []comparison{{fixed(roundTripMillis, "the round trip"), goal}},
		}
	}
	return []scenario{
		{
			id: "delayed-append-50", title: "Appends a second, 50 connections", job: job(load.Append, connections, 1),
			delayed: true, others: []string{redis, nats}, comparisons: []comparison{{allowed, atLeast(0.85)}},
		},
		{
			id: "delayed-append-50x32", title: "Appends a second, 50 pipelines of 32", job: job(load.Append, 50, 32),
			delayed: true, others: []string{redis, nats}, comparisons: []comparison{{bestOf(nats), atLeast(1.3)}},
		},
		reading("delayed-get", "A read on the leader", job(load.Get, 1, 1), target{}),
		reading("delayed-get-follower", "A read through a follower", throughFollower(job(load.Get, 1, 1)), oneRoundTrip),
		reading("delayed-get-50-follower", "The same, 50 connections", throughFollower(job(load.Get, 50, 1)), target{}),
	}
}

// BullMQ sends no WAITAOF, so on Redis a failover can lose its jobs.
func bullMQ() []scenario {
	in := func(mode, title string) scenario {
		return scenario{
			id: "bullmq-" + mode, title: title, job: job("", 50, 1), bullMQ: mode, others: []string{postgreSQL, redis},
			comparisons: []comparison{{bestOf(postgreSQL), atLeast(2)}, {bestOf(redis), atLeast(0.5)}},
		}
	}
	return []scenario{in("add", "Adding"), in("work", "Working")}
}
