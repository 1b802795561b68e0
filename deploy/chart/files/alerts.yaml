groups:
- name: verticalsizer
  rules:
  - alert: VerticalSizerNoLeader
    expr: >-
      (max by (job) (max_over_time(verticalsizer_leader[6h])) unless on (job) verticalsizer_leader == 1)
      or absent_over_time(verticalsizer_leader[6h])
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: No replica holds the Lease, so nothing is resized or rescued. See the operator's pods and log.
  - alert: VerticalSizerQueriesFailing
    expr: >-
      sum by (job) (rate(verticalsizer_query_seconds_count{result="failed"}[10m]))
      / sum by (job) (rate(verticalsizer_query_seconds_count[10m])) > 0.25
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Queries to Prometheus fail, so advice is stale. The sizers' Ready condition has the cause.
  - alert: VerticalSizerResizesRefused
    expr: >-
      sum by (job) (rate(verticalsizer_resizes_total{result="refused"}[1h]))
      / sum by (job) (rate(verticalsizer_resizes_total[1h])) > 0.25
    for: 1h
    labels: {severity: warning}
    annotations:
      summary: The API server refuses resizes. Events with the reason ResizeRefused say why.
  - alert: VerticalSizerWebhookUnreachable
    expr: max by (job) (verticalsizer_webhook_unreachable and verticalsizer_leader == 1) == 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The API server cannot reach the webhook on port 10250, so new pods may wait 2 seconds, and start unsized.
  - alert: VerticalSizerAdmissionsFailing
    expr: >-
      sum by (job) (rate(verticalsizer_admission_seconds_count{result=~"failed|shed"}[10m]))
      / sum by (job) (rate(verticalsizer_admission_seconds_count[10m])) > 0.05
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: New pods start at their template's size, as the webhook fails or is short of CPU. See the operator's log.
  - alert: VerticalSizerAdmissionsSlow
    expr: histogram_quantile(0.99, sum by (job, le) (rate(verticalsizer_admission_seconds_bucket[10m]))) > 1
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: The webhook is near its time-out of 2 seconds. Give the operator more CPU.
  - alert: VerticalSizerQuotaShort
    expr: sum by (job, resource) (verticalsizer_quota_shortfall) > 0
    for: 6h
    labels: {severity: info}
    annotations:
      summary: Quotas hold pods under their need for {{ $labels.resource }}. See the condition QuotaLimited.
