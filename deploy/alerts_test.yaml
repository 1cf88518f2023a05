# Tests of alerts.yaml, for `promtool test rules`. Each asks for all alerts that are firing, so one too many fails too.
# A series has one value a minute: "1x60" stays at 1 for an hour, and "0+5x60" rises by 5 a minute.
rule_files: [alerts.yaml]
tests:
  - name: a busy cluster, in which the leader restarts and replays its log
    interval: 1m
    input_series:
      - {series: 'up{job="quorill", instance="a"}', values: 1x30 0 1x90}
      - {series: 'up{job="quorill", instance="b"}', values: 1x120}
      - {series: 'up{job="another", instance="c"}', values: 0x120}
      - {series: 'quorill_raft_has_leader{job="quorill", instance="a"}', values: 1x30 stale 0 1x90}
      - {series: 'quorill_raft_has_leader{job="quorill", instance="b"}', values: 1x120}
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 1x30 stale 0 1x90}
      - {series: 'quorill_serving{job="quorill", instance="b"}', values: 1x120}
      - {series: 'quorill_raft_term{job="quorill", instance="a"}', values: 40x30 stale 0 41x90}
      - {series: 'quorill_raft_term{job="quorill", instance="b"}', values: 40x30 41x90}
      - {series: 'quorill_raft_commit_stalled_seconds{job="quorill", instance="b"}', values: 0.01x120}
      - {series: 'quorill_commands_failed_total{job="quorill", instance="b"}', values: 0x30 7x90}
      - {series: 'quorill_member_slow{job="quorill", instance="b", member="n1"}', values: 0x32 1 0x90}
      - {series: 'quorill_log_fsync_pending_seconds{job="quorill", instance="b", member="n1"}', values: 0.002x120}
      - {series: 'quorill_raft_follower_lag_entries{job="quorill", instance="b", peer="n1"}', values: 3x30 50000x1 3x90}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="0.01"}', values: 0+999x120}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="5"}', values: 0+1000x120}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="+Inf"}', values: 0+1000x120}
      - {series: 'quorill_log_fsync_duration_seconds_bucket{job="quorill", instance="b", le="0.01"}', values: 0+1000x120}
      - {series: 'quorill_log_fsync_duration_seconds_bucket{job="quorill", instance="b", le="+Inf"}', values: 0+1000x120}
      - {series: 'quorill_disk_free_bytes{job="quorill", instance="b"}', values: 3000-1x120}
      - {series: 'quorill_disk_total_bytes{job="quorill", instance="b"}', values: 10000x120}
      - {series: 'quorill_disk_short{job="quorill", instance="b"}', values: 0x120}
      - {series: 'quorill_stream_metrics_partial{job="quorill", instance="b"}', values: 0x120}
      - {series: 'quorill_stream_full{job="quorill", instance="b", db="0", stream="s"}', values: 0x120}
      - {series: 'quorill_stream_dropped_total{job="quorill", instance="a", db="0", stream="s"}', values: 9x30 stale 4 9x90}
      - {series: 'quorill_stream_dropped_total{job="quorill", instance="b", db="0", stream="s"}', values: 9x120}
      - {series: 'quorill_group_lag{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 9000-10x120}
      - {series: 'quorill_group_oldest_unacked_age_seconds{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 60x120}
      - {series: 'quorill_group_paused{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 0x120}
      - {series: 'quorill_group_stuck{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 0x120}
      - {series: 'quorill_group_redeliveries_total{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 0+1x120}
      - {series: 'quorill_group_dead_letters_total{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 5x120}
      - {series: 'quorill_group_dead_letters_waiting{job="quorill", instance="b", db="0", stream="s", group="g"}', values: 0x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: one node is down, and then all
    interval: 1m
    input_series:
      - {series: 'up{job="quorill", instance="a"}', values: 0x20}
      - {series: 'up{job="quorill", instance="b"}', values: 1x10 0x10}
    promql_expr_test:
      - expr: &firing count without (alertstate, severity, job, db) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="QuorillNodeDown", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="QuorillAllNodesDown"}', value: 1}

  - name: a node with an old copy of the streams is cut off, and then the majority is lost
    interval: 1m
    input_series:
      - {series: 'quorill_raft_has_leader{job="quorill", instance="a"}', values: 0x40}
      - {series: 'quorill_raft_has_leader{job="quorill", instance="b"}', values: 1x30 0x10}
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 0x40}
      - {series: 'quorill_serving{job="quorill", instance="b"}', values: 1x30 0x10}
      - {series: 'quorill_commands_failed_total{job="quorill", instance="a"}', values: 0+5x30 150x10}
      - {series: 'quorill_stream_full{job="quorill", instance="a", db="0", stream="s"}', values: 1x40}
      - {series: 'quorill_group_oldest_unacked_age_seconds{job="quorill", instance="a", db="0", stream="s", group="g"}', values: 0+60x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QuorillNodeCutOff", instance="a"}', value: 1}
          - {labels: '{alertname="QuorillCommandsFailing", instance="a"}', value: 1}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="QuorillNoLeader"}', value: 1}

  - name: the leader's disk hangs
    interval: 1m
    input_series:
      - {series: 'quorill_raft_has_leader{job="quorill", instance="a"}', values: 1x10}
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 0x10}
      - {series: 'quorill_raft_commit_stalled_seconds{job="quorill", instance="a"}', values: 0+60x10}
      - {series: 'quorill_log_fsync_pending_seconds{job="quorill", instance="a", member="n1"}', values: 0+60x10}
      - {series: 'quorill_log_fsync_pending_seconds{job="quorill", instance="b", member="n1"}', values: 0+60x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="QuorillWritesStopped"}', value: 1}
          - {labels: '{alertname="QuorillDiskHung", member="n1"}', value: 1}

  - name: a disk is slow
    interval: 1m
    input_series:
      - {series: 'quorill_raft_term{job="quorill", instance="a"}', values: 1+1x20}
      - {series: 'quorill_member_slow{job="quorill", instance="a", member="n2"}', values: 1x20}
      - {series: 'quorill_raft_follower_lag_entries{job="quorill", instance="a", peer="n2"}', values: 0+2000x20}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="0.5"}', values: 0+90x20}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="1"}', values: 0+100x20}
      - {series: 'quorill_command_duration_seconds_bucket{job="quorill", instance="b", command="xadd", le="+Inf"}', values: 0+100x20}
      - {series: 'quorill_log_fsync_duration_seconds_bucket{job="quorill", instance="b", le="0.1"}', values: 0+90x20}
      - {series: 'quorill_log_fsync_duration_seconds_bucket{job="quorill", instance="b", le="1"}', values: 0+100x20}
      - {series: 'quorill_log_fsync_duration_seconds_bucket{job="quorill", instance="b", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="QuorillManyElections"}', value: 1}
          - {labels: '{alertname="QuorillNodeSlow", member="n2"}', value: 1}
          - {labels: '{alertname="QuorillFollowerBehind", peer="n2"}', value: 1}
          - {labels: '{alertname="QuorillSlowCommands", command="xadd"}', value: 1}
          - {labels: '{alertname="QuorillSlowDisk", instance="b"}', value: 1}

  - name: one disk is filling fast, and another is full
    interval: 1m
    input_series:
      - {series: 'quorill_disk_free_bytes{job="quorill", instance="a"}', values: 3900-20x30}
      - {series: 'quorill_disk_total_bytes{job="quorill", instance="a"}', values: 10000x30}
      - {series: 'quorill_disk_free_bytes{job="quorill", instance="b"}', values: 200x30}
      - {series: 'quorill_disk_total_bytes{job="quorill", instance="b"}', values: 10000x30}
      - {series: 'quorill_disk_short{job="quorill", instance="b"}', values: 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QuorillDiskFilling", instance="a"}', value: 1}
          - {labels: '{alertname="QuorillDiskFilling", instance="b"}', value: 1}
          - {labels: '{alertname="QuorillDiskFull", instance="b"}', value: 1}

  - name: one group's workers are gone, and another group is paused
    interval: 1m
    input_series:
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 1x70}
      - {series: 'quorill_group_paused{job="quorill", instance="a", db="0", stream="s", group="gone"}', values: 0x70}
      - {series: 'quorill_group_lag{job="quorill", instance="a", db="0", stream="s", group="gone"}', values: 0+100x70}
      - {series: 'quorill_group_oldest_unacked_age_seconds{job="quorill", instance="a", db="0", stream="s", group="gone"}', values: 0+60x70}
      - {series: 'quorill_group_paused{job="quorill", instance="a", db="0", stream="s", group="paused"}', values: 1x70}
      - {series: 'quorill_group_lag{job="quorill", instance="a", db="0", stream="s", group="paused"}', values: 0+100x70}
      - {series: 'quorill_group_oldest_unacked_age_seconds{job="quorill", instance="a", db="0", stream="s", group="paused"}', values: 0+60x70}
      - {series: 'quorill_stream_full{job="quorill", instance="a", db="0", stream="s"}', values: 0x60 1x10}
      - {series: 'quorill_stream_dropped_total{job="quorill", instance="a", db="0", stream="capped"}', values: 0x60 0+100x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="QuorillJobsWaiting", stream="s", group="gone"}', value: 1}
          - {labels: '{alertname="QuorillBacklogGrowing", stream="s", group="gone"}', value: 1}
          - {labels: '{alertname="QuorillGroupPaused", stream="s", group="paused"}', value: 1}
          - {labels: '{alertname="QuorillStreamFull", stream="s"}', value: 1}
          - {labels: '{alertname="QuorillJobsDropped", stream="capped"}', value: 1}

  - name: jobs fail, among more queues than the metrics cover
    interval: 1m
    input_series:
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 1x70}
      - {series: 'quorill_stream_metrics_partial{job="quorill", instance="a"}', values: 1x70}
      - {series: 'quorill_group_redeliveries_total{job="quorill", instance="a", db="0", stream="s", group="g"}', values: 0+20x70}
      - {series: 'quorill_group_dead_letters_total{job="quorill", instance="a", db="0", stream="s", group="g"}', values: 0+1x70}
      - {series: 'quorill_group_dead_letters_waiting{job="quorill", instance="a", db="0", stream="s", group="g"}', values: 0+1x70}
      - {series: 'quorill_group_stuck{job="quorill", instance="a", db="0", stream="s", group="other"}', values: 1x70}
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {labels: '{alertname="QuorillManyRedeliveries", stream="s", group="g"}', value: 1}
          - {labels: '{alertname="QuorillNewDeadLetters", stream="s", group="g"}', value: 1}
          - {labels: '{alertname="QuorillDeadLettersWaiting", stream="s", group="g"}', value: 1}
          - {labels: '{alertname="QuorillGroupStuck", stream="s", group="other"}', value: 1}
          - {labels: '{alertname="QuorillQueuesNotWatched"}', value: 1}

  - name: one list grows and another drains, while a framework's jobs fail
    interval: 1m
    input_series:
      - {series: 'quorill_serving{job="quorill", instance="a"}', values: 1x40}
      - {series: 'quorill_list_length{job="quorill", instance="a", db="0", list="growing"}', values: 0+100x40}
      - {series: 'quorill_list_length{job="quorill", instance="a", db="0", list="draining"}', values: 9000-100x40}
      - {series: 'quorill_job_queue_jobs{job="quorill", instance="a", db="0", framework="RQ", queue="new", state="failed"}', values: 0+1x40}
      - {series: 'quorill_job_queue_jobs{job="quorill", instance="a", db="0", framework="RQ", queue="old", state="failed"}', values: 7x40}
      - {series: 'quorill_job_queue_jobs{job="quorill", instance="a", db="0", framework="RQ", queue="old", state="delayed"}', values: 0+1x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="QuorillListGrowing", list="growing"}', value: 1}
          - {labels: '{alertname="QuorillFrameworkJobsFailing", framework="RQ", queue="new"}', value: 1}
