REDIS ?= $(shell command -v redis-server)
TESTFLAGS ?=

.PHONY: build dist test test-redis client-tools test-clients test-watching transcripts docs jepsen bench bench-size bench-endurance bench-queue bench-limits fuzz lint need-redis

build:
	CGO_ENABLED=0 go build -o quorill ./cmd/quorill

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=quorill-$(VERSION)-$$platform; \
		CGO_ENABLED=0 GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -ldflags '-s -w -X main.release=$(VERSION)' -o dist/$$name/quorill ./cmd/quorill; \
		cp -R README.md CHANGELOG.md docs deploy dist/$$name; \
		tar -czf dist/$$name.tar.gz -C dist $$name; \
		rm -r dist/$$name; \
	done
	cd dist && shasum -a 256 *.tar.gz > SHA256SUMS

# One package at a time: a cluster that is starved of CPU holds elections.
test:
	go test -p 1 -timeout 8m $(TESTFLAGS) ./...

# Compares random commands and the recorded transcripts with a real Redis 8.8, and imports from one.
test-redis: need-redis
	go test ./server -count 1 -timeout 8m -run 'Differential|Transcripts' -redis '$(REDIS)' $(TESTFLAGS)
	go test ./cmd/quorill -count 1 -timeout 8m -run 'Import|Lifecycle' -redis '$(REDIS)' $(TESTFLAGS)

# micromamba installs Python, redis-py and Node.
CLIENTS = cmd/quorill/testdata/clients
CLIENT_TOOLS = $(CURDIR)/.tools/clients
client-tools:
	test -x '$(CLIENT_TOOLS)/bin/node' || micromamba create -y -q -p '$(CLIENT_TOOLS)' -c conda-forge python=3.13 redis-py=7.4.0 nodejs=22
	cd $(CLIENTS) && PATH='$(CLIENT_TOOLS)/bin':"$$PATH" npm ci --no-audit --no-fund

# Five client libraries against a cluster.
test-clients: client-tools
	cd $(CLIENTS) && CGO_ENABLED=0 go build -o '$(CLIENT_TOOLS)/bin/go-clients' .
	go test ./cmd/quorill -count 1 -timeout 8m -run TestClients -client-tools '$(CLIENT_TOOLS)/bin' $(TESTFLAGS)

# The console in Chromium, and prometheus-redis-exporter. TESTFLAGS='-screenshots /dir' keeps pictures.
test-watching: client-tools
	go test ./cmd/quorill -count 1 -timeout 8m -run TestWatching -client-tools '$(CLIENT_TOOLS)/bin' $(TESTFLAGS)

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

# Run these on an otherwise idle machine. `go run ./cmd/bench --help` has more.
NATS = $(CURDIR)/.tools/bin/nats-server
bench: need-redis
	test -x '$(NATS)' || GOBIN='$(dir $(NATS))' CGO_ENABLED=0 go install github.com/nats-io/nats-server/v2@v2.15.3
	CGO_ENABLED=0 go run ./cmd/bench speed --redis '$(REDIS)' --nats '$(NATS)' $(FLAGS)

bench-size:
	CGO_ENABLED=0 go run ./cmd/bench size $(FLAGS)

bench-endurance:
	CGO_ENABLED=0 go run ./cmd/bench endurance $(FLAGS)

bench-queue:
	CGO_ENABLED=0 go run ./cmd/bench queue $(FLAGS)

bench-limits:
	CGO_ENABLED=0 go run ./cmd/bench limits $(FLAGS)

fuzz:
	go test ./server/request -fuzz Scan -fuzztime 5s

lint:
	go vet ./...
	golangci-lint run ./...
	golangci-lint run --build-tags failpoints,tinyentries,nextrelease ./internal/failpoint
	cd $(CLIENTS) && golangci-lint run .

need-redis:
	@test -n '$(REDIS)' || { echo 'Put Redis 8.8 on PATH, or pass REDIS=/path/to/redis-server.'; exit 1; }
