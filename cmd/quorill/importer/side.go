package importer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// A reply is one in RESP2, or the failure to get it. What is missing from it reads as zero.
type reply struct {
	value any
	err   error
}

func (r reply) text() string {
	text, _ := r.value.(string)
	return text
}

func (r reply) number() int64 {
	n, _ := r.value.(int64)
	return n
}

func (r reply) items() (items []reply) {
	values, _ := r.value.([]any)
	for _, v := range values {
		items = append(items, reply{value: v})
	}
	return items
}

func (r reply) at(i int) reply {
	if values, _ := r.value.([]any); i < len(values) {
		return reply{value: values[i]}
	}
	return reply{}
}

func (r reply) field(name string) reply {
	for pair := range slices.Chunk(r.items(), 2) {
		if len(pair) == 2 && pair[0].text() == name {
			return pair[1]
		}
	}
	return reply{}
}

// sizeBytes is about what it takes to send.
func (r reply) sizeBytes() int {
	const framingBytes = 16
	size := framingBytes + len(r.text())
	for _, item := range r.items() {
		size += item.sizeBytes()
	}
	return size
}

// A side is one database of the source or of the cluster.
type side struct {
	*redis.Client
	name string
}

func (*Job) connect(options *redis.Options, db int, name string) side {
	o := *options
	o.DB, o.PoolSize = db, workers+1
	return side{redis.NewClient(&o), name}
}

func (s side) replyOf(cmd *redis.Cmd) reply {
	value, err := cmd.Result()
	if errors.Is(err, redis.Nil) {
		return reply{}
	} else if err != nil {
		err = fmt.Errorf("%s, asked %s: %w", s.name, cmd.Args()[0], err)
	}
	return reply{value, err}
}

func (s side) do(ctx context.Context, args ...any) reply { return s.replyOf(s.Do(ctx, args...)) }

// all sends the commands together, and returns the first error.
func (s side) all(ctx context.Context, commands ...[]any) (replies []reply, err error) {
	pipeline := s.Pipeline()
	var sent []*redis.Cmd
	for _, args := range commands {
		sent = append(sent, pipeline.Do(ctx, args...))
	}
	_, failure := pipeline.Exec(ctx)
	for _, cmd := range sent {
		if replies = append(replies, s.replyOf(cmd)); err == nil {
			err = replies[len(replies)-1].err
		}
	}
	if err == nil && failure != nil && !errors.Is(failure, redis.Nil) {
		err = fmt.Errorf("%s: %w", s.name, failure)
	}
	return replies, err
}

// timed runs a command that gives idle times, and returns the time from which they count.
func (s side) timed(ctx context.Context, args ...any) (r reply, nowMillis int64) {
	replies, err := s.all(ctx, args, []any{"TIME"})
	seconds, _ := strconv.ParseInt(replies[1].at(0).text(), 10, 64)
	micros, _ := strconv.ParseInt(replies[1].at(1).text(), 10, 64)
	return reply{replies[0].value, err}, 1000*seconds + micros/1000
}

func (s side) keys(ctx context.Context, pattern string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for cursor, first := "0", true; first || cursor != "0"; first = false {
			page := s.do(ctx, "SCAN", cursor, "MATCH", pattern, "COUNT", scanKeys)
			if cursor = page.at(0).text(); page.err != nil {
				yield("", page.err)
				return
			}
			for _, key := range page.at(1).items() {
				if !yield(key.text(), nil) {
					return
				}
			}
		}
	}
}

// A source is what the Redis says of itself.
type source struct {
	// isOld is set for Redis 6, which has fewer of a stream's counters, and no PEXPIRETIME.
	isOld     bool
	databases []int
}

// maxClockGap is how far the clocks may differ. Expiries and delivery times are copied as they are.
const maxClockGap = 30 * time.Second

func (j *Job) survey(ctx context.Context) error {
	from, to := j.connect(j.From, 0, "the source at "+j.From.Addr), j.connect(j.To, 0, "Quorill")
	defer func() { _, _ = from.Close(), to.Close() }()
	info, sourceMillis := from.timed(ctx, "INFO")
	if info.err != nil {
		return fmt.Errorf("%w\nCheck --from, and its password and certificate", info.err)
	}
	limit, ownMillis := to.timed(ctx, "CONFIG", "GET", "proto-max-bulk-len")
	j.maxRequestBytes, _ = strconv.Atoi(limit.at(1).text())
	var major, minor int
	_, _ = fmt.Sscanf(regexp.MustCompile(`redis_version:\S*`).FindString(info.text()), "redis_version:%d.%d", &major, &minor)
	switch gap := time.Duration(sourceMillis-ownMillis) * time.Millisecond; {
	case limit.err != nil:
		return limit.err
	case major < 6 || major == 6 && minor < 2:
		return fmt.Errorf("the source is Redis %d.%d: upgrade it, or a replica of it, to 6.2 or later", major, minor)
	case regexp.MustCompile(`_mode:(cluster|sentinel)`).MatchString(info.text()):
		return errors.New("the source is a Sentinel or part of a Redis Cluster: give the address of a standalone server")
	case gap.Abs() > maxClockGap:
		return fmt.Errorf("the source's clock is %s from Quorill's, so keys would expire at the wrong time: set both right", gap.Round(time.Second))
	}
	j.source.isOld = major < 7
	return j.findDatabases(info.text())
}

func (j *Job) findDatabases(info string) error {
	const databases = 16
	if j.OneDB && j.From.DB >= databases {
		return fmt.Errorf("there are only the databases 0 to %d here", databases-1)
	} else if j.source.databases = []int{j.From.DB}; j.OneDB {
		return nil
	}
	for _, found := range regexp.MustCompile(`(?m)^db(\d+):keys=(\d+)`).FindAllStringSubmatch(info, -1) {
		switch number, _ := strconv.Atoi(found[1]); {
		case number >= databases:
			j.note(Finding{DB: number, Key: "*", Reason: fmt.Sprintf("not copied: there are only the databases 0 to %d here, so MOVE its %s keys first", databases-1, found[2])}, &j.result.Problems)
		case number > 0:
			j.source.databases = append(j.source.databases, number)
		}
	}
	return nil
}
