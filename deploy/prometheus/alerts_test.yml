# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy stack raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="waypost", service="planner", instance="a"}', values: 1x30}
      - {series: 'up{job="waypost", service="planner", instance="b"}', values: 0x30}
      - {series: waypost_redis_up, values: 1x30}
      - {series: waypost_redis_used_bytes, values: 90x30}
      - {series: waypost_redis_limit_bytes, values: 0x30}
      - {series: 'waypost_requests_total{service="planner", code="OK"}', values: 0+1000x30}
      - {series: 'waypost_requests_total{service="planner", code="NOT_FOUND"}', values: 0+500x30}
      - {series: 'waypost_requests_total{service="planner", code="INTERNAL"}', values: 0+1x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="0.5"}', values: 0+999x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="1.0"}', values: 0+1000x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="+Inf"}', values: 0+1000x30}
      - {series: waypost_workers, values: 1x30}
      - {series: waypost_queue_wait_seconds, values: 0+60x30}
      - {series: 'waypost_jobs_ended_total{state="failed"}', values: 3x30}
      - {series: waypost_damaged_models_total, values: 0x30}
      - {series: waypost_observations_total, values: 0+1000x30}
      - {series: waypost_unknown_observations_total, values: 0+10x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="waypost", service="inference"}', values: 0x30}
      - {series: waypost_redis_up, values: 0x30}
      - {series: waypost_redis_used_bytes, values: 90x30}
      - {series: waypost_redis_limit_bytes, values: 100x30}
      - {series: 'waypost_requests_total{service="planner", code="OK"}', values: 0+1000x30}
      - {series: 'waypost_requests_total{service="planner", code="INTERNAL"}', values: 0+50x30}
      - {series: 'waypost_requests_total{service="planner", code="RESOURCE_EXHAUSTED"}', values: 0+50x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="0.5"}', values: 0+900x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="1.0"}', values: 0+1000x30}
      - {series: 'waypost_request_seconds_bucket{service="planner", le="+Inf"}', values: 0+1000x30}
      - {series: waypost_workers, values: 0x30}
      - {series: waypost_queue_wait_seconds, values: 3000+60x30}
      - {series: 'waypost_jobs_ended_total{state="failed"}', values: 0x25 1x5}
      - {series: waypost_damaged_models_total, values: 0x25 1x5}
      - {series: waypost_observations_total, values: 0+1000x30}
      - {series: waypost_unknown_observations_total, values: 0+100x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaypostServiceDown"}', value: 1}
          - {labels: '{alertname="WaypostRedisAway"}', value: 1}
          - {labels: '{alertname="WaypostRedisNearlyFull"}', value: 1}
          - {labels: '{alertname="WaypostServerErrors"}', value: 1}
          - {labels: '{alertname="WaypostOverloaded"}', value: 1}
          - {labels: '{alertname="WaypostSlow"}', value: 1}
          - {labels: '{alertname="WaypostNoWorkers"}', value: 1}
          - {labels: '{alertname="WaypostQueueStuck"}', value: 1}
          - {labels: '{alertname="WaypostJobFailed"}', value: 1}
          - {labels: '{alertname="WaypostDamagedModel"}', value: 1}
          - {labels: '{alertname="WaypostUnknownObservations"}', value: 1}
