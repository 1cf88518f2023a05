REDIS ?= $(shell command -v redis-server)
TESTFLAGS ?=

.PHONY: build test test-redis test-clients transcripts docs jepsen bench bench-size bench-endurance bench-queue fuzz lint need-redis

build:
	CGO_ENABLED=0 go build -o quorill ./cmd/quorill

# One package at a time: a cluster that is starved of CPU holds elections.
test:
	go test -p 1 -timeout 8m $(TESTFLAGS) ./...

# Compares random commands and the recorded transcripts with a real Redis 8.8.
test-redis: need-redis
	go test ./server -count 1 -timeout 8m -run 'Differential|Transcripts' -redis '$(REDIS)' $(TESTFLAGS)

# Five client libraries against a cluster. micromamba installs Python, redis-py and Node.
CLIENTS = cmd/quorill/testdata/clients
CLIENT_TOOLS = $(CURDIR)/.tools/clients
test-clients:
	test -x '$(CLIENT_TOOLS)/bin/node' || micromamba create -y -q -p '$(CLIENT_TOOLS)' -c conda-forge python=3.13 redis-py=7.4.0 nodejs=22
	cd $(CLIENTS) && PATH='$(CLIENT_TOOLS)/bin':"$$PATH" npm ci --no-audit --no-fund
	cd $(CLIENTS) && CGO_ENABLED=0 go build -o '$(CLIENT_TOOLS)/bin/go-clients' .
	go test ./cmd/quorill -count 1 -timeout 8m -run TestClients -client-tools '$(CLIENT_TOOLS)/bin' $(TESTFLAGS)

transcripts: need-redis
	go test ./server -count 1 -run Transcripts -redis '$(REDIS)' -rewrite

docs:
	go test ./server -count 1 -run Manual -rewrite-manual

# `go run ./jepsen --help` has more. An empty SEED or NODES is chosen for you.
DURATION ?= 1m
WORKLOADS ?= all
FAULTS ?= all
RUNS ?= 1
jepsen:
	CGO_ENABLED=0 go build -o .tools/jepsen ./jepsen
	exec .tools/jepsen run --seed '$(or $(SEED),0)' --nodes '$(or $(NODES),0)' --duration '$(DURATION)' \
		--workloads '$(WORKLOADS)' --faults '$(FAULTS)' --runs '$(RUNS)' $(FLAGS)

# Run these on an otherwise idle machine. `go run ./jepsen/bench --help` has more.
NATS = $(CURDIR)/.tools/bin/nats-server
bench: need-redis
	test -x '$(NATS)' || GOBIN='$(dir $(NATS))' CGO_ENABLED=0 go install github.com/nats-io/nats-server/v2@v2.15.3
	CGO_ENABLED=0 go run ./jepsen/bench speed --redis '$(REDIS)' --nats '$(NATS)' $(FLAGS)

bench-size:
	CGO_ENABLED=0 go run ./jepsen/bench size $(FLAGS)

bench-endurance:
	CGO_ENABLED=0 go run ./jepsen/bench endurance $(FLAGS)

bench-queue:
	CGO_ENABLED=0 go run ./jepsen/bench queue $(FLAGS)

fuzz:
	go test ./server/request -fuzz Scan -fuzztime 5s

lint:
	go vet ./...
	golangci-lint run ./...
	cd $(CLIENTS) && golangci-lint run .

need-redis:
	@test -n '$(REDIS)' || { echo 'Put Redis 8.8 on PATH, or pass REDIS=/path/to/redis-server.'; exit 1; }
