# Example rules for Prometheus. They expect the nodes of one cluster under one job.
groups:
  - name: bobbin
    rules:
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
