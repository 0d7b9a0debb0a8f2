global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# Alerts show in Prometheus and on the operations dashboard. To have them sent to people:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: [alertmanager:9093]

# The rules and dashboards rely on these job names.
scrape_configs:
  - job_name: varisource-api
    static_configs:
      - targets: [api:8000]
    # compose.tls.yaml adds a target here. Its certificate is for another name than the container's.
    file_sd_configs:
      - files: [/etc/targets/*.yml]
    tls_config:
      insecure_skip_verify: true

  # Docker's DNS gives an address for each replica.
  - job_name: varisource-ingest
    dns_sd_configs:
      - {names: [ingest], type: A, port: 8001}

  - job_name: varisource-trainer
    dns_sd_configs:
      - {names: [trainer], type: A, port: 8002}
