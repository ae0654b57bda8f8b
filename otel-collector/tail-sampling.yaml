# Read after collector.yaml. A trace is kept if any policy wants it.
processors:
  tail_sampling:
    # A turn's spans are all written when it is over, and a call's when it ends.
    decision_wait: 5s
    policies:
      - name: turns-not-met
        type: string_attribute
        string_attribute:
          key: turn.budget
          values: [covered, held, missed]
      - name: failures
        type: status_code
        status_code:
          status_codes: [ERROR]
      # Turns link to their call.
      - name: calls
        type: string_attribute
        string_attribute:
          key: call.transport
          values: [".+"]
          enabled_regex_matching: true
      - name: a-tenth-of-the-rest
        type: probabilistic
        probabilistic:
          sampling_percentage: 10

service:
  pipelines:
    traces:
      processors: [memory_limiter, tail_sampling, batch]
