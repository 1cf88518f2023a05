# Alert rules for Prometheus. Add this file to its rule_files, and scrape /metrics on every node,
# in one job for each cluster, with "quorill" in the job's name. docs/watching.md describes the metrics.
# Critical means that clients are being refused. The thresholds for queues depend on your jobs: change them.
groups:
  - name: quorill-cluster
    rules:
      - alert: QuorillAllNodesDown
        expr: max by (job) (up{job=~".*quorill.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.job }} can be scraped.
          description: The cluster is down, or Prometheus cannot reach it or log in. No other alert can fire meanwhile.
      - alert: QuorillNodeDown
        expr: up{job=~".*quorill.*"} == 0 and on (job) up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} cannot be scraped.'
          description: Bring it back before another node fails. `quorill status` says whether the others reach it.
      - alert: QuorillNoLeader
        expr: max by (job) (quorill_raft_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job }} has no leader, and refuses all commands.'
          description: A majority of the voters must be up, and reach each other.
      - alert: QuorillNodeCutOff
        expr: quorill_raft_has_leader == 0 and on (job) quorill_raft_has_leader == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} knows no leader, though other nodes do.'
          description: It refuses its clients. Check its link to the others' peer ports, and that it is a member.
      - alert: QuorillManyElections
        # A rolling restart takes one election for each node at most.
        expr: max by (job) (quorill_raft_term) - max by (job) (quorill_raft_term offset 15m) > 5
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} has held {{ $value }} elections in 15 minutes.'
          description: Each is a pause for clients. Look for a slow disk, a bad link or a node that is short of CPU.
      - alert: QuorillCommandsFailing
        expr: rate(quorill_commands_failed_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} keeps answering CLUSTERDOWN or UNKNOWN.'
          description: It does not reach a majority in time. `quorill status` says why.
      - alert: QuorillWritesStopped
        expr: |
          max by (job) (quorill_raft_commit_stalled_seconds) > 5
          or max by (job) (quorill_serving) == 0 and max by (job) (quorill_raft_has_leader) == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job }} has a leader, but completes no writes.'
          description: '`quorill status` names the stuck log entry, and what is wrong with each node.'

  - name: quorill-nodes
    rules:
      - alert: QuorillDiskHung
        expr: max by (job, member) (quorill_log_fsync_pending_seconds) > 10
        labels: {severity: warning}
        annotations:
          summary: A sync on {{ $labels.member }} has not returned for {{ $value | humanizeDuration }}.
          description: The node stores nothing meanwhile, so it does not count towards a majority.
      - alert: QuorillNodeSlow
        expr: max by (job, member) (quorill_member_slow) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.member }} is much slower than the other nodes.'
          description: '`quorill status` says whether that is its disk, its CPU or its link.'
      - alert: QuorillFollowerBehind
        expr: max by (job, peer) (quorill_raft_follower_lag_entries) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.peer }} is {{ $value | humanize }} log entries behind the leader.'
          description: If another node fails, writes wait until this one has caught up.
      - alert: QuorillSlowCommands
        expr: histogram_quantile(0.99, sum by (job, command, le) (rate(quorill_command_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One {{ $labels.command }} in 100 takes over {{ $value | humanizeDuration }}.
          description: SLOWLOG GET on each node gives examples.
      - alert: QuorillSlowDisk
        expr: histogram_quantile(0.99, rate(quorill_log_fsync_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One sync in 100 on {{ $labels.instance }} takes over {{ $value | humanizeDuration }}.
          description: Every write waits for the syncs of a majority.
      - alert: QuorillDiskFilling
        expr: |
          quorill_disk_free_bytes / quorill_disk_total_bytes < 0.1
          or quorill_disk_free_bytes / quorill_disk_total_bytes < 0.4 and predict_linear(quorill_disk_free_bytes[1h], 6 * 3600) < 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free.
          description: >-
            That is under a tenth, or will be gone in six hours at this rate. Nothing is evicted.
            quorill_state_bytes says how much of it is data, and quorill_stream_bytes which stream has that.
      - alert: QuorillDiskFull
        expr: quorill_disk_short == 1
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.instance }} is so full that the cluster refuses new data.
          description: Workers can still drain the queues. Writes resume by themselves once there is room.

  # Each node reports the streams from its own copy. One that is not serving may have an old copy, and is left out.
  # Totals are compared with their earlier values, since rate() would take a node that replays its log for a reset.
  - name: quorill-queues
    rules:
      - alert: QuorillJobsWaiting
        expr: |
          max by (job, db, stream, group) (
            (quorill_group_oldest_unacked_age_seconds unless quorill_group_paused == 1)
            and on (job, instance) quorill_serving == 1
          ) > 15 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of {{ $labels.group }} in {{ $labels.stream }} has waited for {{ $value | humanizeDuration }}.
          description: >-
            If quorill_group_pending is above 0, a worker may hold it. If quorill_group_held_back is, it may wait
            for another job. Otherwise the workers are too few, or gone.
      - alert: QuorillBacklogGrowing
        expr: |
          max by (job, db, stream, group) (
            (quorill_group_lag > 1000 and quorill_group_lag > quorill_group_lag offset 10m unless quorill_group_paused == 1)
            and on (job, instance) quorill_serving == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} has {{ $value | humanize }} jobs to read in {{ $labels.stream }}, and is losing ground.'
          description: Jobs come faster than its workers take them.
      - alert: QuorillListGrowing
        expr: |
          max by (job, db, list) (
            quorill_list_length > 1000 and quorill_list_length > quorill_list_length offset 10m
            and on (job, instance) quorill_serving == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The list {{ $labels.list }} has {{ $value | humanize }} elements, and keeps growing.
          description: If it is a queue, such as a framework's, jobs come faster than its workers take them.
      - alert: QuorillFrameworkJobsFailing
        expr: |
          max by (job, db, framework, prefix, queue) (quorill_job_queue_jobs{state="failed"})
          - max by (job, db, framework, prefix, queue) (quorill_job_queue_jobs{state="failed"} offset 10m) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.framework }} {{ $labels.queue }} has {{ $value | humanize }} more failed jobs than 10 minutes ago.'
          description: The console shows them.
      - alert: QuorillGroupPaused
        expr: max by (job, db, stream, group) (quorill_group_paused and on (job, instance) quorill_serving == 1) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} in {{ $labels.stream }} has been paused for an hour.'
          description: It gets no jobs until it is resumed.
      - alert: QuorillStreamFull
        expr: max by (job, db, stream) (quorill_stream_full and on (job, instance) quorill_serving == 1) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.stream }} is full, and refuses new jobs.'
          description: Drain it, or raise its limits with Q.RETAIN.
      - alert: QuorillJobsDropped
        expr: |
          max by (job, db, stream) (quorill_stream_dropped_total)
          - max by (job, db, stream) (quorill_stream_dropped_total offset 10m) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.stream }} has dropped {{ $value | humanize }} unfinished jobs in 10 minutes.'
          description: It is at its limits, and has WHEN-FULL DROP.
      - alert: QuorillManyRedeliveries
        expr: |
          max by (job, db, stream, group) (quorill_group_redeliveries_total)
          - max by (job, db, stream, group) (quorill_group_redeliveries_total offset 10m) > 100
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} in {{ $labels.stream }} has had {{ $value | humanize }} redeliveries in 10 minutes.'
          description: Jobs are failing, or take longer than the ack timeout.
      - alert: QuorillNewDeadLetters
        expr: |
          max by (job, db, stream, group) (quorill_group_dead_letters_total)
          - max by (job, db, stream, group) (quorill_group_dead_letters_total offset 10m) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} in {{ $labels.stream }} has given up on {{ $value | humanize }} jobs in 10 minutes.'
          description: Each dead letter says why it failed.
      - alert: QuorillDeadLettersWaiting
        expr: max by (job, db, stream, group) (quorill_group_dead_letters_waiting and on (job, instance) quorill_serving == 1) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.group }} in {{ $labels.stream }} has {{ $value | humanize }} dead letters.'
          description: Send them back with Q.REDRIVE, or delete them.
      - alert: QuorillGroupStuck
        expr: max by (job, db, stream, group) (quorill_group_stuck and on (job, instance) quorill_serving == 1) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.group }} in {{ $labels.stream }} cannot make a dead letter.'
          description: Q.INFO says why.
      - alert: QuorillQueuesNotWatched
        expr: min by (job) (quorill_stream_metrics_partial) == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The metrics of {{ $labels.job }} may leave out some queues.
          description: No alert fires for those. docs/watching.md gives the limits.
