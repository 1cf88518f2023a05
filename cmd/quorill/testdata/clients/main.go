// This program drives the Go client library that its first argument names.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"
)

// A library does the steps in README.md with its own calls.
type library interface {
	// tour returns the reply to INFO server.
	tour(ctx context.Context, name string) string
	createGroup(ctx context.Context, jobs string) error
	exists(ctx context.Context, key string) (bool, error)
	add(ctx context.Context, jobs, n string) error
	consume(ctx context.Context, jobs, position string) error
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// is returns a check on a call's results.
func is[T comparable](want T) func(T, error) {
	return func(got T, err error) {
		if must(err); got != want {
			log.Fatalf("got %v, want %v", got, want)
		}
	}
}

func main() {
	ctx, name := context.Background(), os.Args[3]
	connect := map[string]func(sentinel bool, addrs []string, password string) library{"go-redis": openGoRedis, "rueidis": openRueidis}[os.Args[1]]
	lib, jobs := connect(os.Args[2] == "sentinel", strings.Split(os.Args[4], ","), os.Getenv("PASSWORD")), name+":jobs"
	tour := func() {
		_, rest, _ := strings.Cut(lib.tour(ctx, name), "tcp_port:")
		fmt.Println("toured", strings.Fields(rest)[0])
	}
	tour()
	must(lib.createGroup(ctx, jobs))
	for n := 1; ; {
		stop, err := lib.exists(ctx, name+":stop")
		if stop {
			break
		} else if err == nil {
			err = lib.add(ctx, jobs, fmt.Sprint(n))
		}
		if err == nil {
			fmt.Println("acked", n)
			n, err = n+1, lib.consume(ctx, jobs, ">")
		}
		if err != nil {
			log.Print(err)
			time.Sleep(50 * time.Millisecond)
		}
	}
	must(lib.consume(ctx, jobs, "0"))
	must(lib.consume(ctx, jobs, ">"))
	tour()
}

func consumed(n string) { fmt.Println("consumed", n) }
