version: "2"
linters:
  default: standard
  enable:
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(os\.Exit|log\.Fatal.*|fmt\.Print.*)$
          msg: only a main package exits or prints
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: unused-parameter
        - name: var-naming
        - name: indent-error-flow
    # Imports run one way: cmd, server, cluster, fsm.
    depguard:
      rules:
        fsm:
          files: ["**/fsm/**", "!$test", "!**/fsmtest/**"]
          deny:
            - {pkg: quorill/cluster, desc: fsm is the lowest layer}
            - {pkg: quorill/server, desc: fsm is the lowest layer}
            - {pkg: time, desc: the log is the state machine's only clock}
            - {pkg: math/rand, desc: the state machine is deterministic}
            - {pkg: crypto/rand, desc: the state machine is deterministic}
            - {pkg: net, desc: the state machine has no sockets}
        # Inside fsm: the machine, queue, the types, keyspace, command, paged, and the storage below them.
        # Each rule lists all that its packages may import from fsm.
        fsm-base:
          files: ["**/fsm/store/**", "**/fsm/meter/**", "**/fsm/resp/**", "**/fsm/wire/**", "**/fsm/glob/**", "**/fsm/longdouble/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/meter, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "storage and encoding know nothing of commands"}
        fsm-paged:
          files: ["**/fsm/paged/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/meter, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "containers know nothing of commands or replies"}
        fsm-command:
          files: ["**/fsm/command/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/longdouble, quorill/fsm/meter, quorill/fsm/resp, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "command knows no key and no type"}
        fsm-keyspace:
          files: ["**/fsm/keyspace/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/glob, quorill/fsm/meter, quorill/fsm/resp, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "keyspace reaches a type only through its Behaviour"}
        fsm-collection:
          files: ["**/fsm/collection/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/keyspace, quorill/fsm/meter, quorill/fsm/paged, quorill/fsm/resp, quorill/fsm/store]
          deny:
            - {pkg: quorill/fsm, desc: "collection is what the types share, and knows none of them"}
        fsm-lua:
          files: ["**/fsm/lua/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/lua]
          deny:
            - {pkg: quorill/fsm, desc: "the Lua runtime knows nothing of commands or the store"}
            - {pkg: os, desc: "a script cannot reach files or the process"}
        fsm-rights:
          files: ["**/fsm/rights/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/glob, quorill/fsm/meter, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "rights know commands only by their specs"}
        fsm-script:
          files: ["**/fsm/script/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/glob, quorill/fsm/keyspace, quorill/fsm/lua, quorill/fsm/meter, quorill/fsm/resp,
                  quorill/fsm/rights, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "a script reaches the types only through the command table"}
        fsm-types:
          files: ["**/fsm/stream/**", "**/fsm/list/**", "**/fsm/str/**", "**/fsm/hash/**", "**/fsm/set/**", "**/fsm/zset/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/collection, quorill/fsm/command, quorill/fsm/glob, quorill/fsm/keyspace, quorill/fsm/longdouble,
                  quorill/fsm/meter, quorill/fsm/paged, quorill/fsm/resp, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "a type knows no other type, and neither queue nor the machine"}
        fsm-waiters:
          files: ["**/fsm/waiters/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/meter, quorill/fsm/resp, quorill/fsm/store, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "waiters knows no type of value, and reaches the machine through its Host"}
        fsm-queue:
          files: ["**/fsm/queue/**", "!$test"]
          list-mode: lax
          allow: [quorill/fsm/command, quorill/fsm/keyspace, quorill/fsm/meter, quorill/fsm/paged, quorill/fsm/resp, quorill/fsm/store, quorill/fsm/stream, quorill/fsm/wire]
          deny:
            - {pkg: quorill/fsm, desc: "queue builds on streams alone"}
        fsm-browse:
          files: ["**/fsm/browse/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: quorill/fsm$, desc: "browse only reads, and needs no machine"}
        cluster:
          files: ["**/cluster/**"]
          deny:
            - {pkg: quorill/server, desc: cluster knows nothing of clients}
        # Inside cluster, each package imports only those of lower layers; cluster/doc.go draws them.
        cluster-operations:
          files: ["**/cluster/{admin,membership}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/replica$, quorill/cluster/forward$, quorill/cluster/failover$,
                  quorill/cluster/leader$, quorill/cluster/transport$, quorill/cluster/vitals$,
                  quorill/cluster/pubsub$, quorill/cluster/peer$, quorill/cluster/raftlog$, quorill/cluster/snapshot$,
                  quorill/cluster/backup$, quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-replica:
          files: ["**/cluster/replica/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/forward$, quorill/cluster/failover$, quorill/cluster/leader$,
                  quorill/cluster/transport$, quorill/cluster/vitals$, quorill/cluster/pubsub$, quorill/cluster/peer$,
                  quorill/cluster/raftlog$, quorill/cluster/snapshot$, quorill/cluster/backup$,
                  quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-forwarding:
          files: ["**/cluster/{forward,failover}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/leader$, quorill/cluster/transport$, quorill/cluster/vitals$,
                  quorill/cluster/pubsub$, quorill/cluster/peer$, quorill/cluster/raftlog$, quorill/cluster/snapshot$,
                  quorill/cluster/backup$, quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-leader:
          files: ["**/cluster/leader/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/transport$, quorill/cluster/vitals$, quorill/cluster/pubsub$, quorill/cluster/peer$,
                  quorill/cluster/raftlog$, quorill/cluster/snapshot$, quorill/cluster/backup$,
                  quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-services:
          files: ["**/cluster/{transport,vitals,pubsub}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/peer$, quorill/cluster/raftlog$, quorill/cluster/snapshot$, quorill/cluster/backup$,
                  quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-formats:
          files: ["**/cluster/{peer,raftlog,snapshot,backup}/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/datadir$, quorill/cluster/member$, quorill/cluster/watch$]
        cluster-directory:
          files: ["**/cluster/datadir/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: quorill/cluster, desc: import only lower layers of cluster}]
          allow: [quorill/cluster/member$, quorill/cluster/watch$]
        cluster-base:
          files: ["**/cluster/{member,watch}/*.go", "!$test"]
          deny: [{pkg: quorill/, desc: this is the lowest layer of cluster}]
        product:
          files: ["!**/jepsen/**", "!**/internal/**", "!**/cmd/bench/**", "!$test", "!**/clustertest/**"]
          deny:
            - {pkg: quorill/jepsen, desc: test tools stay out of the product}
            - {pkg: quorill/cmd/bench, desc: test tools stay out of the product}
            - {pkg: quorill/internal, desc: test tools stay out of the product}
          list-mode: lax
          allow: [quorill/internal/failpoint]
        tools:
          files: ["**/jepsen/**", "**/internal/**", "**/cmd/bench/**"]
          deny:
            - {pkg: quorill/fsm, desc: "these tools know only the binary, its ports and its failpoints"}
            - {pkg: quorill/cluster, desc: "these tools know only the binary, its ports and its failpoints"}
            - {pkg: quorill/server, desc: "these tools know only the binary, its ports and its failpoints"}
        shared:
          files: ["**/internal/**", "**/cmd/bench/**"]
          deny:
            - {pkg: quorill/jepsen, desc: what the fault suite shares belongs in internal}
  exclusions:
    rules:
      - {path: main\.go$, linters: [forbidigo]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
