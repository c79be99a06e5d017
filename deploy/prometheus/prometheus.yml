global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: waypost
    scheme: https
    tls_config: {ca_file: /run/secrets/ca.pem}
    authorization: {credentials_file: /run/secrets/query-token}
    static_configs:
      - {targets: ["training:9101"], labels: {service: training}}
      - {targets: ["inference:9102"], labels: {service: inference}}
      - {targets: ["planner:9103"], labels: {service: planner}}
