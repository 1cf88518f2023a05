REDIS ?= $(shell command -v redis-server)
TESTFLAGS ?=

.PHONY: build dist test test-redis client-tools test-clients test-watching framework-tools test-frameworks
.PHONY: test-alerts test-arm64 test-long transcripts docs jepsen fuzz lint need-redis
.PHONY: bench-tools install-peers bench bench-bullmq bench-import bench-types
.PHONY: bench-size bench-memory bench-endurance bench-queue bench-limits bench-zset bench-jobs

build:
	CGO_ENABLED=0 go build -ldflags '-X main.release=$(VERSION)' -o quorill ./cmd/quorill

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
PACKAGES ?= ./...
test:
	go test -p 1 -timeout 8m $(TESTFLAGS) $(PACKAGES)

# Compares random commands and the recorded transcripts with a real Redis 8.8 and its Sentinel, and imports from one.
test-redis: need-redis
	go test ./server -count 1 -timeout 8m -run 'Differential|Transcripts' -redis '$(REDIS)' $(TESTFLAGS)
	go test ./fsm/lua -count 1 -run Differential -redis '$(REDIS)' $(TESTFLAGS)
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

# Each alert rule must fire for its fault, and none for a healthy cluster. Debian's prometheus has promtool.
test-alerts:
	promtool check rules deploy/alerts.yaml
	promtool test rules deploy/alerts_test.yaml

# Sidekiq, Laravel and Symfony are those of Debian 12, and installing them needs root. What is there already is kept.
FRAMEWORKS = cmd/quorill/frameworks
FRAMEWORK_TOOLS = $(CURDIR)/.tools/frameworks
FRAMEWORK_DEBS = ruby-sidekiq php-cli php-redis php-predis php-laravel-framework \
	php-symfony-messenger php-symfony-redis-messenger php-symfony-event-dispatcher
FRAMEWORK_CONDA = python=3.13 celery=5.6.3 kombu=5.6.2 rq=2.4.1 redis-py=5.3.0 nodejs=22 redis-server=8.8.0
framework-tools:
	grep -qsxF '$(FRAMEWORK_CONDA)' '$(FRAMEWORK_TOOLS)/installed' || { rm -rf '$(FRAMEWORK_TOOLS)' && \
		micromamba create -y -q -p '$(FRAMEWORK_TOOLS)' -c conda-forge $(FRAMEWORK_CONDA) && \
		echo '$(FRAMEWORK_CONDA)' > '$(FRAMEWORK_TOOLS)/installed'; }
	cd $(FRAMEWORKS)/testdata/node && { test node_modules/.package-lock.json -nt package-lock.json || \
		PATH='$(FRAMEWORK_TOOLS)/bin':"$$PATH" npm ci --no-audit --no-fund; }
	CGO_ENABLED=0 go build -C $(FRAMEWORKS)/testdata/asynq -o '$(FRAMEWORK_TOOLS)/bin/asynq-jobs' .
	test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(FRAMEWORK_DEBS) 2>&1 | sort -u)" = installed || { apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=600 $(FRAMEWORK_DEBS); }

# Eight job frameworks against a cluster. TESTFLAGS='-v -only Celery' runs one, and shows its counts.
test-frameworks: framework-tools
	go test ./$(FRAMEWORKS) -count 1 -timeout 15m -tools '$(FRAMEWORK_TOOLS)/bin' $(TESTFLAGS)

# An arm64 build, under Debian's qemu-user, must reach the same replies and digest from one log.
test-arm64:
	CGO_ENABLED=0 GOARCH=arm64 go test -c -o .tools/fsm-arm64.test ./fsm
	go test ./fsm -count 1 -v -run AnotherProcessor -other-build 'qemu-aarch64 $(CURDIR)/.tools/fsm-arm64.test'

transcripts: need-redis
	go test ./server -count 1 -run Transcripts -redis '$(REDIS)' -rewrite
	go test ./fsm/lua -count 1 -run Transcripts -redis '$(REDIS)' -rewrite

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

# For before a release, as CI has no time for them: every deliberate defect must be caught, and no fault may be skipped.
test-long:
	CGO_ENABLED=0 go run ./jepsen defects
	$(MAKE) jepsen SEED=1 NODES=3 DURATION=90s FLAGS=--thorough

# The systems that the benchmarks compare with, and the last release. What is there already is kept.
PEER_TOOLS ?= $(CURDIR)/.tools/peers
PEER_CONDA = redis-server=8.8.0 rabbitmq-server=4.2 postgresql=18 nodejs=22
LAST_RELEASE = 2e14ba7
NATS_VERSION = v2.15.3
PEER_VERSIONS = $(PEER_CONDA) $(NATS_VERSION) $(LAST_RELEASE) $(shell cksum < cmd/bench/speed/bullmq/package-lock.json)
bench-tools:
	grep -qsxF '$(PEER_VERSIONS)' '$(PEER_TOOLS)/installed' || $(MAKE) install-peers

install-peers:
	rm -f '$(PEER_TOOLS)/installed'
	micromamba $(if $(wildcard $(PEER_TOOLS)/conda-meta),install,create) -y -q -p '$(PEER_TOOLS)' -c conda-forge $(PEER_CONDA)
	GOBIN='$(PEER_TOOLS)/bin' CGO_ENABLED=0 go install github.com/nats-io/nats-server/v2@$(NATS_VERSION)
	rm -rf '$(PEER_TOOLS)/released'
	mkdir -p '$(PEER_TOOLS)/released' '$(PEER_TOOLS)/bullmq'
	git archive $(LAST_RELEASE) | tar -x -C '$(PEER_TOOLS)/released'
	CGO_ENABLED=0 go build -C '$(PEER_TOOLS)/released' -buildvcs=false -o '$(PEER_TOOLS)/bin/quorill-released' ./cmd/quorill
	cp cmd/bench/speed/bullmq/package*.json '$(PEER_TOOLS)/bullmq'
	cd '$(PEER_TOOLS)/bullmq' && PATH='$(PEER_TOOLS)/bin':"$$PATH" npm ci --no-audit --no-fund
	echo '$(PEER_VERSIONS)' > '$(PEER_TOOLS)/installed'

# Run these on an otherwise idle machine. `go run ./cmd/bench --help` lists what FLAGS can hold.
BENCH = CGO_ENABLED=0 go run ./cmd/bench --tools '$(PEER_TOOLS)'
bench: bench-tools
	$(BENCH) speed $(FLAGS)

bench-bullmq: bench-tools
	$(BENCH) speed --loads 'bullmq-*' $(FLAGS)

bench-import bench-types: bench-tools
	$(BENCH) $(@:bench-%=%) $(FLAGS)

bench-size bench-memory bench-endurance bench-queue bench-limits bench-zset bench-jobs:
	$(BENCH) $(@:bench-%=%) $(FLAGS)

fuzz:
	go test ./server/request -fuzz Scan -fuzztime 5s

lint:
	go vet ./...
	golangci-lint run ./...
	golangci-lint run --build-tags failpoints,tinyentries,nextrelease ./internal/failpoint
	cd $(CLIENTS) && golangci-lint run .
	cd $(FRAMEWORKS)/testdata/asynq && golangci-lint run .

need-redis:
	@test -n '$(REDIS)' || { echo 'Put Redis 8.8 on PATH, or pass REDIS=/path/to/redis-server.'; exit 1; }
