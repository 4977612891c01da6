groups:
  - name: deedlog
    rules:
      - alert: DeedlogGatewayDown
        expr: up{job="deedlog"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The gateway does not answer, or refuses Prometheus's token."}
      - alert: DeedlogLedgerNotConsuming
        expr: deedlog_service_up{service="ledger"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Nothing is being recorded. Events wait in the stream."}
      - alert: DeedlogStreamNearlyFull
        expr: deedlog_backlog_bytes / deedlog_backlog_limit_bytes > 0.8
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The stream will soon push back on publishers."}
      - alert: DeedlogSlowReceipts
        expr: histogram_quantile(0.99, rate(deedlog_receipt_latency_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One receipt in a hundred takes more than 2.5 s."}
      - alert: DeedlogRejectingEvents
        expr: increase(deedlog_events_total{status="rejected"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Events were rejected; `deedlog rejections` says why."}
      - alert: DeedlogFollowerDown
        expr: deedlog_service_up{service!="ledger"} == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.service }} does not answer."}
      - alert: DeedlogFollowerBehind
        expr: deedlog_follower_lag_records > 10000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.follower }} is {{ $value }} records behind."}
      - alert: DeedlogFollowerStalled
        expr: deedlog_follower_stalled_seconds > 300
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.follower }} is up, but makes no progress; see its log."}
      - alert: DeedlogRecordPassedOver
        expr: deedlog_follower_failures > 0
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.follower }} failed on a record; see `deedlog status`."}
      - alert: DeedlogWitnessBehind
        expr: deedlog_witness_lag_seconds > 900
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.witness }} has not cosigned records for 15 minutes."}
