# Prometheus rules. The thresholds are starting points.
groups:
  - name: toolgate
    rules:
      - alert: ToolgateConfigRejected
        expr: time() - max by (filter) (toolgate_config_rejected_timestamp_seconds) < 900
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.filter }} filter rejected a config; `toolgate status` says why"
      - alert: ToolgateProxiesDisagree
        expr: max by (filter) (toolgate_config_digest) != min by (filter) (toolgate_config_digest)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Proxies run different configs in the {{ $labels.filter }} filter"
      - alert: ToolgateUnavailable
        expr: sum by (profile) (rate(toolgate_calls_total{outcome="unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Calls to {{ $labels.profile }} get -31003; the audit record's reason says why"
      - alert: ToolgateToolFailing
        expr: >-
          sum by (profile, tool) (rate(toolgate_calls_total{outcome=~"backend_error|withheld"}[5m]))
          / sum by (profile, tool) (rate(toolgate_calls_total[5m])) > 0.1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.tool }} fail"
      - alert: ToolgateToolSlow
        expr: >-
          histogram_quantile(0.99, sum by (le, profile, tool) (rate(toolgate_call_duration_ms_bucket[5m]))) > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the calls to {{ $labels.tool }} take more than 10 s"
      - alert: ToolgateOverQuota
        expr: >-
          sum by (profile, tool) (rate(toolgate_calls_total{outcome="over_quota"}[5m]))
          / sum by (profile, tool) (rate(toolgate_calls_total[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.tool }} are over quota"
