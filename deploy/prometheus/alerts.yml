# docs/operations.md says what to do for each.
groups:
  - name: waypost
    rules:
      - alert: WaypostServiceDown
        expr: max by (service) (up{job="waypost"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No replica of {{ $labels.service }} answers."}

      - alert: WaypostRedisAway
        expr: min(waypost_redis_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: A service cannot reach Redis.}

      - alert: WaypostRedisNearlyFull
        expr: max(waypost_redis_used_bytes / (waypost_redis_limit_bytes > 0)) > 0.85
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Redis uses over 85% of its memory.}

      - alert: WaypostServerErrors
        expr: >-
          sum by (service) (rate(waypost_requests_total{code=~"INTERNAL|DATA_LOSS|UNAVAILABLE"}[5m]))
          / sum by (service) (rate(waypost_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.service }} fails over 1% of its requests."}

      - alert: WaypostOverloaded
        expr: >-
          sum by (service) (rate(waypost_requests_total{code=~"RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED"}[5m]))
          / sum by (service) (rate(waypost_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.service }} turns away over 1% of its requests."}

      - alert: WaypostSlow
        expr: >-
          histogram_quantile(0.99, sum by (le, service)
          (rate(waypost_request_seconds_bucket{service!="training"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The p99 of {{ $labels.service }} is over half a second."}

      - alert: WaypostNoWorkers
        expr: max(waypost_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No worker is alive.}

      - alert: WaypostQueueStuck
        expr: max(waypost_queue_wait_seconds) > 3600
        labels: {severity: warning}
        annotations: {summary: A job has waited over an hour for a worker.}

      - alert: WaypostJobFailed
        expr: max(increase(waypost_jobs_ended_total{state="failed"}[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: A training job failed.}

      - alert: WaypostDamagedModel
        expr: sum(increase(waypost_damaged_models_total[15m])) > 0
        labels: {severity: critical}
        annotations: {summary: A stored model cannot be loaded.}

      - alert: WaypostUnknownObservations
        expr: >-
          sum(rate(waypost_unknown_observations_total[10m]))
          / sum(rate(waypost_observations_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of observations are far from every state.}
