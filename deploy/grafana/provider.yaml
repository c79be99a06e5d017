apiVersion: 1
providers:
  - name: waypost
    type: file
    options: {path: /etc/grafana/dashboards}
