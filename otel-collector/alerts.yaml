groups:
  - name: antiphon
    rules:
      - alert: AntiphonDown
        expr: up{job="antiphon"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # A held turn waited for the caller, so it counts neither way. A few turns prove nothing.
      - alert: AntiphonBudgetMissed
        expr: |
          sum by (agent) (increase(antiphon_turns_total{budget=~"covered|missed"}[10m]))
            / (sum by (agent) (increase(antiphon_turns_total{budget!="held"}[10m])) >= 20) > 0.1
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers of {{ $labels.agent }} are late."

      - alert: AntiphonProviderFailing
        expr: |
          sum by (agent, stage) (increase(antiphon_ceiling_actions_total{action=~"failed|failed_over"}[5m])) >= 3
        labels: {severity: page}
        annotations:
          summary: "The provider for {{ $labels.stage }} of {{ $labels.agent }} is failing."

      - alert: AntiphonBreakerOpen
        expr: antiphon_breaker_open == 1
        for: 2m
        labels: {severity: warn}
        annotations:
          summary: "The breaker of {{ $labels.provider }}, for {{ $labels.stage }} of {{ $labels.agent }}, is open."

      - alert: AntiphonPacketsLate
        expr: rate(antiphon_rtp_packets_late_total[2m]) / rate(antiphon_rtp_packets_sent_total[2m]) > 0.01
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is short of CPU: its packets leave late."

      - alert: AntiphonPacketLoss
        expr: |
          rate(antiphon_rtp_packets_lost_total[5m])
            / (rate(antiphon_rtp_packets_lost_total[5m]) + rate(antiphon_rtp_packets_received_total[5m])) > 0.03
        for: 5m
        labels: {severity: warn}
        annotations:
          summary: "{{ $value | humanizePercentage }} of callers' packets do not reach {{ $labels.instance }}."

      - alert: AntiphonCallsRefused
        expr: increase(antiphon_calls_refused_total{reason=~"full|overloaded"}[5m]) >= 5
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.instance }} is refusing calls: {{ $labels.reason }}."

      - alert: AntiphonRecordsDropped
        expr: increase(antiphon_records_dropped_total[10m]) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot store call records."

      - alert: AntiphonSpansDropped
        expr: rate(antiphon_spans_dropped_total[5m]) > 0
        for: 10m
        labels: {severity: warn}
        annotations:
          summary: "{{ $labels.instance }} is losing spans: its collector is down or slow."
