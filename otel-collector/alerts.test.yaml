# Node `well` stays just short of every alert, and node `ill` sets off each one.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="antiphon",instance="well"}', values: 1+0x20}
      - {series: 'up{job="antiphon",instance="ill"}', values: 1+0x10 0+0x9}
      - {series: 'antiphon_turns_total{agent="well",budget="met"}', values: 0+91x20}
      - {series: 'antiphon_turns_total{agent="well",budget="missed"}', values: 0+9x20}
      - {series: 'antiphon_turns_total{agent="well",budget="held"}', values: 0+50x20}
      - {series: 'antiphon_turns_total{agent="quiet",budget="missed"}', values: 0+1x20}
      - {series: 'antiphon_turns_total{agent="ill",budget="met"}', values: 0+80x20}
      - {series: 'antiphon_turns_total{agent="ill",budget="covered"}', values: 0+10x20}
      - {series: 'antiphon_turns_total{agent="ill",budget="missed"}', values: 0+10x20}
      - {series: 'antiphon_turns_total{agent="ill",budget="held"}', values: 0+500x20}
      - {series: 'antiphon_ceiling_actions_total{agent="well",stage="llm.ttft",action="raced"}', values: 0+9x20}
      - {series: 'antiphon_ceiling_actions_total{agent="ill",stage="llm.ttft",action="failed"}', values: 0+1x20}
      - {series: 'antiphon_breaker_open{agent="well",stage="llm",provider="groq"}', values: 0+0x18 1+0x1}
      - {series: 'antiphon_breaker_open{agent="ill",stage="llm",provider="groq"}', values: 0+0x10 1+0x9}
      - {series: 'antiphon_rtp_packets_sent_total{instance="well"}', values: 0+3000x20}
      - {series: 'antiphon_rtp_packets_late_total{instance="well"}', values: 0+29x20}
      - {series: 'antiphon_rtp_packets_sent_total{instance="ill"}', values: 0+3000x20}
      - {series: 'antiphon_rtp_packets_late_total{instance="ill"}', values: 0+60x20}
      - {series: 'antiphon_rtp_packets_received_total{instance="well"}', values: 0+2920x20}
      - {series: 'antiphon_rtp_packets_lost_total{instance="well"}', values: 0+80x20}
      - {series: 'antiphon_rtp_packets_received_total{instance="ill"}', values: 0+2850x20}
      - {series: 'antiphon_rtp_packets_lost_total{instance="ill"}', values: 0+150x20}
      - {series: 'antiphon_calls_refused_total{instance="well",reason="full"}', values: 0+0x17 2+0x2}
      - {series: 'antiphon_calls_refused_total{instance="well",reason="forbidden"}', values: 0+50x20}
      - {series: 'antiphon_calls_refused_total{instance="ill",reason="full"}', values: 0+2x20}
      - {series: 'antiphon_records_dropped_total{instance="well"}', values: 4+0x20}
      - {series: 'antiphon_records_dropped_total{instance="ill"}', values: 0+0x17 1+0x2}
      - {series: 'antiphon_spans_dropped_total{instance="well"}', values: 0+0x17 500+0x2}
      - {series: 'antiphon_spans_dropped_total{instance="ill"}', values: 0+500x20}
    alert_rule_test:
      - alertname: AntiphonDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: antiphon, instance: ill, severity: page}
            exp_annotations: {summary: ill does not answer.}
      - alertname: AntiphonBudgetMissed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {agent: ill, severity: warn}
            exp_annotations: {summary: 20% of the answers of ill are late.}
      - alertname: AntiphonProviderFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {agent: ill, stage: llm.ttft, severity: page}
            exp_annotations: {summary: The provider for llm.ttft of ill is failing.}
      - alertname: AntiphonBreakerOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {agent: ill, stage: llm, provider: groq, severity: warn}
            exp_annotations: {summary: "The breaker of groq, for llm of ill, is open."}
      - alertname: AntiphonPacketsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, severity: page}
            exp_annotations: {summary: "ill is short of CPU: its packets leave late."}
      - alertname: AntiphonPacketLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warn}
            exp_annotations: {summary: 5% of callers' packets do not reach ill.}
      - alertname: AntiphonCallsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, reason: full, severity: warn}
            exp_annotations: {summary: "ill is refusing calls: full."}
      - alertname: AntiphonRecordsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, severity: page}
            exp_annotations: {summary: ill cannot store call records.}
      - alertname: AntiphonSpansDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: ill, severity: warn}
            exp_annotations: {summary: "ill is losing spans: its collector is down or slow."}
