apiVersion: 1
providers:
  - name: varisource
    folder: varisource
    type: file
    options:
      path: /etc/grafana/dashboards
