# Example rules for Prometheus. They expect the nodes of one cluster under one job, with
# "bobbin" in its name. To test a change: promtool test rules alerts_test.yaml
groups:
  - name: bobbin
    rules:
      - alert: BobbinNodeDown
        expr: up{job=~".*bobbin.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer a scrape"

      # Service discovery drops a node that is gone, and it then has no `up` to be 0.
      - alert: BobbinNoNodeFound
        expr: absent(up{job=~".*bobbin.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus knows of no node to scrape"

      # A queue that has never had an ack, as most dead-letter queues have not, is left out.
      # The instance is too, since a failover changes it.
      - alert: BobbinQueueStalled
        expr: |
          max without (instance) (bobbin_queue_oldest_visible_age_seconds) > 300
          and sum without (instance, event) (bobbin_queue_message_events_total{event="acked"}) > 0
          and sum without (instance, event) (increase(bobbin_queue_message_events_total{event="acked"}[5m])) == 0
          unless max without (instance) (bobbin_queue_paused) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Messages wait in {{ $labels.account }}/{{ $labels.spool }}/{{ $labels.queue }}, and its workers have stopped acking"

      - alert: BobbinQueueBackingUp
        expr: bobbin_queue_oldest_visible_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message of {{ $labels.account }}/{{ $labels.spool }}/{{ $labels.queue }} has waited {{ $value | humanizeDuration }} for a receiver"

      - alert: BobbinMessagesFailed
        expr: bobbin_queue_messages{state="failed"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }}/{{ $labels.spool }}/{{ $labels.queue }} holds {{ $value }} failed messages; see bobbin browse --state failed"

      # A message that fails and does not stay in its queue has moved to a dead-letter queue.
      # So this is silent for a queue that holds failed messages, which the rule above reports.
      - alert: BobbinDeadLetters
        expr: |
          sum without (instance, event) (increase(bobbin_queue_message_events_total{event="failed"}[15m])) > 0
          unless max without (instance, state) (max_over_time(bobbin_queue_messages{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.account }}/{{ $labels.spool }}/{{ $labels.queue }} has moved messages to its dead-letter queue; see bobbin redrive --help"

      - alert: BobbinTopicUndelivered
        expr: sum without (instance) (increase(bobbin_topic_message_events_total{event=~"dead_lettered|dropped"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Copies of the topic {{ $labels.account }}/{{ $labels.spool }}/{{ $labels.topic }} were {{ $labels.event }}"

      - alert: BobbinPushFailing
        expr: bobbin_push_failures > 0 and bobbin_push_backlog > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last {{ $value }} pushes from {{ $labels.account }}/{{ $labels.spool }}/{{ or $labels.queue $labels.topic }} have failed; see bobbin push list"

      - alert: BobbinPayloadsUnreadable
        expr: bobbin_messages{state="unavailable"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the payloads of {{ $value }} messages"

      - alert: BobbinRefusingRequests
        expr: sum by (job, instance, api, kind) (rate(bobbin_refusals_total{code=~"5..|429"}[5m]) or rate(bobbin_refusals_total{kind=~"OverLimit|RequestThrottled"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} answers {{ $value | humanize }} requests a second with {{ $labels.kind }}"

      - alert: BobbinSendsSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(bobbin_request_duration_seconds_bucket{operation=~".*/(send|publish)(-batch)?|(SendMessage|Publish)(Batch)?|POST /queues/./messages"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 1 in 100 sends through {{ $labels.instance }} take over a second"

      - alert: BobbinCommitsSlow
        expr: histogram_quantile(0.99, rate(bobbin_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} take {{ $value | humanizeDuration }}; bobbin_sync_duration_seconds tells whether a disk is why"

      - alert: BobbinDiskFilling
        expr: predict_linear(bobbin_disk_free_bytes[1h], 4 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within 4 hours"

      - alert: BobbinDiskFull
        expr: bobbin_disk_low == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses sends, or is about to; receives and acks still work"

      - alert: BobbinReplicaStopped
        expr: bobbin_troubled_replicas > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write {{ $value }} spools; see its log"

      - alert: BobbinSpoolWithoutPrimary
        expr: max by (job) (bobbin_spools) - sum by (job) (bobbin_primary_spools) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} spools are served by no node that answers a scrape"

      - alert: BobbinSpoolDownToOneCopy
        expr: bobbin_degraded_spools > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} spools have their only current copy on {{ $labels.instance }}; bobbin_spool_degraded names them"

      - alert: BobbinClockLeapt
        expr: bobbin_clock_waiting_spools > 0
        labels: {severity: critical}
        annotations:
          summary: "The clock of {{ $labels.instance }} has leapt forward, and nothing expires in {{ $value }} spools; if it is wrong, correct it now"

      - alert: BobbinClockUnconfirmed
        expr: bobbin_clock_unconfirmed_spools > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} spools on {{ $labels.instance }} expire nothing until the clock is corrected, or confirmed with bobbin clock confirm"

      - alert: BobbinClockSkewed
        expr: bobbin_clock_skew_seconds != 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is {{ $value | humanizeDuration }} off the stamps of a spool; see bobbin clock status"

      - alert: BobbinPeerUnreachable
        expr: bobbin_peer_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach node {{ $labels.peer }}"

      - alert: BobbinReplicaLagging
        expr: bobbin_peer_lag_entries > 10000 and bobbin_peer_up == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.peer }} is {{ $value }} entries behind {{ $labels.instance }}"

      - alert: BobbinFollowerLagging
        expr: bobbin_follower_lag_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The follower {{ $labels.instance }} is {{ $value | humanizeDuration }} behind its server"
