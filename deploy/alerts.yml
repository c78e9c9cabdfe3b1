# Prometheus rules over the file that --metrics-file writes.
groups:
  - name: etlctl
    rules:
      - alert: EtlctlBehind
        expr: etlctl_lag_seconds > 900
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.table }} is {{ $value | humanizeDuration }} behind; see etlctl status"
      # The file keeps its last lag when nothing runs any more, so that is caught by the clock.
      - alert: EtlctlNotRunning
        expr: time() - etlctl_last_success_timestamp_seconds > 1800 and etlctl_last_success_timestamp_seconds > 0
        labels: {severity: page}
        annotations:
          summary: "no run has succeeded for {{ $labels.table }} in {{ $value | humanizeDuration }}"
      # No file, or an empty one: nothing has been synced yet, or the state is gone.
      - alert: EtlctlSilent
        expr: absent(etlctl_status)
        for: 30m
        labels: {severity: page}
        annotations:
          summary: "etlctl reports no table; check that sync runs with --metrics-file, and its --state"
      - alert: EtlctlNeedsDecision
        expr: etlctl_status{status="needs-decision"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.table }} is paused or holds rows; etlctl status gives the command"
      - alert: EtlctlFailing
        expr: etlctl_status{status="failed"} == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "runs fail for {{ $labels.table }}; see etlctl status"
      - alert: EtlctlSlotHoldsLog
        expr: max without (table) (etlctl_log_retained_bytes) > 5e9
        for: 15m
        labels: {severity: page}
        annotations:
          summary: "the source keeps {{ $value | humanize1024 }}B of log for etlctl's slot"
      - alert: EtlctlTargetUnchecked
        expr: time() - etlctl_verified_timestamp_seconds > 3 * 86400 and etlctl_verified_timestamp_seconds > 0
        labels: {severity: ticket}
        annotations:
          summary: "the target of {{ $labels.table }} has not been checked for three days; only sync does that"
