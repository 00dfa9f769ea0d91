# promtool test rules alerts_test.yaml
# Beside each series that must raise its alert is one that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a node is down
    interval: 1m
    input_series:
      - {series: 'up{job="bobbin", instance="down"}', values: 1 0x5}
      - {series: 'up{job="bobbin", instance="restarted"}', values: 1 1 0 1x3}
      - {series: 'up{job="other", instance="down"}', values: 0x20}
    alert_rule_test:
      - {alertname: BobbinNodeDown, eval_time: 1m}
      - alertname: BobbinNodeDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: bobbin, instance: down}
            exp_annotations: {summary: down does not answer a scrape}
      - {alertname: BobbinNoNodeFound, eval_time: 6m}
      - alertname: BobbinNoNodeFound
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Prometheus knows of no node to scrape}

  - name: a queue is stalled
    interval: 1m
    input_series:
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="stalled"}', values: 0+60x20}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="stalled", event="acked"}', values: 7x14 8+1x5}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="stalled", event="added"}', values: 7+1x20}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="slow"}', values: 0+60x20}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="slow", event="acked"}', values: 7+1x20}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="empty"}', values: 0x20}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="empty", event="acked"}', values: 7x20}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="dead-letters"}', values: 0+60x20}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="dead-letters", event="acked"}', values: 0x20}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="paused"}', values: 0+60x20}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="paused", event="acked"}', values: 7x20}
      - {series: 'bobbin_queue_paused{instance="n1", account="a", spool="s", queue="paused"}', values: 1x20}
    alert_rule_test:
      - {alertname: BobbinQueueStalled, eval_time: 7m}
      - alertname: BobbinQueueStalled
        eval_time: 8m
        exp_alerts: &stalled
          - exp_labels: {severity: critical, account: a, spool: s, queue: stalled}
            exp_annotations: {summary: "Messages wait in a/s/stalled, and its workers have stopped acking"}
      - {alertname: BobbinQueueStalled, eval_time: 15m}

  - name: a queue stays stalled through a failover
    interval: 1m
    input_series:
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n1", account="a", spool="s", queue="stalled"}', values: 0+60x9 stale}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="stalled", event="acked"}', values: 7x9 stale}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{instance="n2", account="a", spool="s", queue="stalled"}', values: _x10 600+60x5}
      - {series: 'bobbin_queue_message_events_total{instance="n2", account="a", spool="s", queue="stalled", event="acked"}', values: _x10 7x5}
    alert_rule_test:
      - {alertname: BobbinQueueStalled, eval_time: 11m, exp_alerts: *stalled}

  - name: messages are given up
    interval: 1m
    input_series:
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="moves", event="failed"}', values: 4 4 5x30}
      - {series: 'bobbin_queue_messages{instance="n1", account="a", spool="s", queue="moves", state="failed"}', values: 0x30}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="keeps", event="failed"}', values: 0 0 2x30}
      - {series: 'bobbin_queue_messages{instance="n1", account="a", spool="s", queue="keeps", state="failed"}', values: 0 0 2x30}
      - {series: 'bobbin_queue_message_events_total{instance="n1", account="a", spool="s", queue="recovered", event="failed"}', values: 0 0 2x30}
      - {series: 'bobbin_queue_messages{instance="n1", account="a", spool="s", queue="recovered", state="failed"}', values: 0 0 2 0x30}
      - {series: 'bobbin_topic_message_events_total{instance="n1", account="a", spool="s", topic="t", event="dropped"}', values: 0 0 1x30}
      - {series: 'bobbin_topic_message_events_total{instance="n1", account="a", spool="s", topic="t", event="filtered"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: BobbinDeadLetters, eval_time: 1m}
      - alertname: BobbinDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, account: a, spool: s, queue: moves}
            exp_annotations: {summary: a/s/moves has moved messages to its dead-letter queue; see bobbin redrive --help}
      - {alertname: BobbinDeadLetters, eval_time: 20m}
      - alertname: BobbinMessagesFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: n1, account: a, spool: s, queue: keeps, state: failed}
            exp_annotations: {summary: a/s/keeps holds 2 failed messages; see bobbin browse --state failed}
      - alertname: BobbinTopicUndelivered
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, account: a, spool: s, topic: t, event: dropped}
            exp_annotations: {summary: Copies of the topic a/s/t were dropped}

  - name: pushes fail
    interval: 1m
    input_series:
      - {series: 'bobbin_push_failures{account="a", spool="s", queue="failing"}', values: 1+1x10}
      - {series: 'bobbin_push_backlog{account="a", spool="s", queue="failing"}', values: 3x10}
      - {series: 'bobbin_push_failures{account="a", spool="s", topic="t", subscription="id"}', values: 2x10}
      - {series: 'bobbin_push_backlog{account="a", spool="s", topic="t", subscription="id"}', values: 3x10}
      - {series: 'bobbin_push_failures{account="a", spool="s", queue="flaky"}', values: 1 2 0 1 2 3 4}
      - {series: 'bobbin_push_backlog{account="a", spool="s", queue="flaky"}', values: 3x10}
      - {series: 'bobbin_push_failures{account="a", spool="s", queue="idle"}', values: 1x10}
      - {series: 'bobbin_push_backlog{account="a", spool="s", queue="idle"}', values: 0x10}
    alert_rule_test:
      - alertname: BobbinPushFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, account: a, spool: s, queue: failing}
            exp_annotations: {summary: The last 7 pushes from a/s/failing have failed; see bobbin push list}
          - exp_labels: {severity: warning, account: a, spool: s, topic: t, subscription: id}
            exp_annotations: {summary: The last 2 pushes from a/s/t have failed; see bobbin push list}

  - name: sends are slow, which a long poll is not
    interval: 1m
    input_series:
      - {series: 'bobbin_request_duration_seconds_bucket{instance="slow", operation="POST /v1/spools/*/queues/*/send", le="1"}', values: 0+90x20}
      - {series: 'bobbin_request_duration_seconds_bucket{instance="slow", operation="POST /v1/spools/*/queues/*/send", le="5"}', values: 0+100x20}
      - {series: 'bobbin_request_duration_seconds_bucket{instance="slow", operation="POST /v1/spools/*/queues/*/send", le="+Inf"}', values: 0+100x20}
      - {series: 'bobbin_request_duration_seconds_bucket{instance="polled", operation="ReceiveMessage", le="1"}', values: 0x20}
      - {series: 'bobbin_request_duration_seconds_bucket{instance="polled", operation="ReceiveMessage", le="25"}', values: 0+100x20}
      - {series: 'bobbin_request_duration_seconds_bucket{instance="polled", operation="ReceiveMessage", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - alertname: BobbinSendsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: More than 1 in 100 sends through slow take over a second}

  - name: each other alert fires for the node that is ill, and none for the one that is well
    interval: 1m
    input_series:
      - {series: 'bobbin_queue_oldest_visible_age_seconds{job="ill"}', values: 700x70}
      - {series: 'bobbin_queue_oldest_visible_age_seconds{job="well"}', values: 500x70}
      - {series: 'bobbin_messages{job="ill", state="unavailable"}', values: 1x70}
      - {series: 'bobbin_messages{job="well", state="unavailable"}', values: 0x70}
      - {series: 'bobbin_refusals_total{job="ill", code="503"}', values: 0+120x70}
      - {series: 'bobbin_refusals_total{job="well", code="503"}', values: 0+30x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="ill", le="0.25"}', values: 0+90x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="well", le="0.25"}', values: 0+100x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="ill", le="1"}', values: 0+100x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="well", le="1"}', values: 0+100x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="ill", le="+Inf"}', values: 0+100x70}
      - {series: 'bobbin_commit_duration_seconds_bucket{job="well", le="+Inf"}', values: 0+100x70}
      - {series: 'bobbin_disk_free_bytes{job="ill"}', values: 1000-10x70}
      - {series: 'bobbin_disk_free_bytes{job="well"}', values: 1000-1x70}
      - {series: 'bobbin_disk_low{job="ill"}', values: 1x70}
      - {series: 'bobbin_disk_low{job="well"}', values: 0x70}
      - {series: 'bobbin_troubled_replicas{job="ill"}', values: 1x70}
      - {series: 'bobbin_troubled_replicas{job="well"}', values: 0x70}
      - {series: 'bobbin_degraded_spools{job="ill"}', values: 1x70}
      - {series: 'bobbin_degraded_spools{job="well"}', values: 0x70}
      - {series: 'bobbin_clock_waiting_spools{job="ill"}', values: 1x70}
      - {series: 'bobbin_clock_waiting_spools{job="well"}', values: 0x70}
      - {series: 'bobbin_clock_unconfirmed_spools{job="ill"}', values: 1x70}
      - {series: 'bobbin_clock_unconfirmed_spools{job="well"}', values: 0x70}
      - {series: 'bobbin_clock_skew_seconds{job="ill"}', values: -90x70}
      - {series: 'bobbin_clock_skew_seconds{job="well"}', values: 0x70}
      - {series: 'bobbin_peer_up{job="ill", peer="n2"}', values: 0x70}
      - {series: 'bobbin_peer_up{job="well", peer="n2"}', values: 1x70}
      - {series: 'bobbin_peer_up{job="ill", peer="n3"}', values: 1x70}
      - {series: 'bobbin_peer_up{job="well", peer="n3"}', values: 1x70}
      - {series: 'bobbin_peer_lag_entries{job="ill", peer="n3"}', values: 20000x70}
      - {series: 'bobbin_peer_lag_entries{job="well", peer="n3"}', values: 9x70}
      - {series: 'bobbin_follower_lag_seconds{job="ill"}', values: 90x70}
      - {series: 'bobbin_follower_lag_seconds{job="well"}', values: 1x70}
      - {series: 'bobbin_spools{job="ill"}', values: 3x70}
      - {series: 'bobbin_spools{job="well"}', values: 3x70}
      - {series: 'bobbin_primary_spools{job="ill"}', values: 2x70}
      - {series: 'bobbin_primary_spools{job="well"}', values: 3x70}
    promql_expr_test:
      - expr: count by (job, alertname) (ALERTS{alertstate="firing", job!=""})
        eval_time: 65m
        exp_samples:
          - {labels: '{job="ill", alertname="BobbinQueueBackingUp"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinPayloadsUnreadable"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinRefusingRequests"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinCommitsSlow"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinDiskFilling"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinDiskFull"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinReplicaStopped"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinSpoolWithoutPrimary"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinSpoolDownToOneCopy"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinClockLeapt"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinClockUnconfirmed"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinClockSkewed"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinPeerUnreachable"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinReplicaLagging"}', value: 1}
          - {labels: '{job="ill", alertname="BobbinFollowerLagging"}', value: 1}
