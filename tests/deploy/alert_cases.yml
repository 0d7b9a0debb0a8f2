rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy plant raises nothing, across a restart and with an old failure and loss
    interval: 1m
    input_series:
      - {series: 'up{job="varisource-api", instance="a"}', values: 1x30 0 1x30}
      - {series: 'up{job="varisource-ingest", instance="i"}', values: 1x62}
      - {series: 'up{job="varisource-trainer", instance="t"}', values: 1x62}
      - {series: 'up{job="another", instance="o"}', values: 0x62}
      - {series: 'varisource_database_up', values: 1x62}
      - {series: 'varisource_lag_messages{job="varisource-ingest", instance="i", partition="0"}', values: 0x20 5000 0x40}
      - {series: 'varisource_scans_total{stream="bead", outcome="scored"}', values: 0+1000x30 0+1000x30}
      - {series: 'varisource_scans_total{stream="bead", outcome="rejected"}', values: 0+2x30 0+2x30}
      - {series: 'varisource_silence_seconds{stream="bead"}', values: 3x62}
      - {series: 'varisource_job_failures_total{stream="bead"}', values: 2x62}
      - {series: 'varisource_active_model{stream="bead"}', values: 1x62}
      - {series: 'varisource_lost_offsets_total', values: 9x62}
      - {series: 'varisource_storage_size_bytes{store="blobs"}', values: 1000000x62}
      - {series: 'varisource_storage_free_bytes{store="blobs"}', values: 400000-1x62}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 60m, exp_samples: []}

  - name: services that don't answer, vanish, or lose the database or Kafka
    interval: 1m
    input_series:
      - {series: 'up{job="varisource-api", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="varisource-trainer", instance="t"}', values: 1 1 stale}
      - {series: 'up{job="varisource-ingest", instance="i"}', values: 1x6 stale}
      - {series: 'varisource_lag_messages{job="varisource-ingest", instance="i", partition="0"}', values: 0 0 stale}
      - {series: 'varisource_database_up{instance="i"}', values: 1 1 0x10}
      - {series: 'varisource_database_up{instance="t"}', values: 1x12}
    alert_rule_test:
      - {alertname: VarisourceServiceDown, eval_time: 3m}
      - alertname: VarisourceServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: varisource-api, instance: a}
            exp_annotations:
              summary: varisource-api at a doesn't answer.
              description: See its log, and whether it ran out of memory.
      - alertname: VarisourceServiceMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: varisource-trainer}
            exp_annotations:
              summary: No varisource-trainer is running.
              description: Start it. A trainer may be waiting for a GPU.
      - alertname: VarisourceDatabaseDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A service can't reach the database.
              description: Meanwhile HTTP answers 503, and scans wait in Kafka.
      - alertname: VarisourceKafkaDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: varisource-ingest, instance: i}
            exp_annotations:
              summary: The worker at i can't reach Kafka, or a topic is missing or compacted.
              description: The worker's log names the cause.
      - {alertname: VarisourceIngestMissing, eval_time: 5m}
      - alertname: VarisourceIngestMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: varisource-ingest}
            exp_annotations:
              summary: No ingest worker is running.
              description: Start one before the topic's retention ends. Until then, scans wait in Kafka.

  - name: lag that grows, as two workers report it, and then drains
    interval: 1m
    input_series:
      - {series: 'varisource_lag_messages{instance="i", partition="0"}', values: 0+20x30 590-10x20}
      - {series: 'varisource_lag_messages{instance="j", partition="0"}', values: 0+20x30 590-10x20}
      - {series: 'varisource_lag_messages{instance="i", partition="1"}', values: 5x51}
    alert_rule_test:
      - {alertname: VarisourceLagGrowing, eval_time: 12m}
      - alertname: VarisourceLagGrowing
        eval_time: 20m
        exp_alerts: &lagging
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 405 scans wait in Kafka, and the workers aren't catching up.
              description: See the workers' logs. More workers help only where several partitions are busy.
      - {alertname: VarisourceLagGrowing, eval_time: 45m}

  - name: lag that is stuck after the line has stopped, and scans that Kafka deletes
    interval: 1m
    input_series:
      - {series: 'varisource_lag_messages{partition="0"}', values: 405x30}
      - {series: 'varisource_lost_offsets_total', values: 0x10 40x20}
    alert_rule_test:
      - {alertname: VarisourceLagGrowing, eval_time: 20m, exp_alerts: *lagging}
      - alertname: VarisourceScansLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Kafka deleted scans that no worker had read.
              description: /v1/losses lists the gaps. Send those scans again, and lengthen the retention.

  - name: silence by the stream's pace, or an hour without one, but not while it is paused
    interval: 1m
    input_series:
      - {series: 'varisource_silence_seconds{stream="paced"}', values: 0+60x10 0x70}
      - {series: 'varisource_silence_limit_seconds{stream="paced"}', values: 120x80}
      - {series: 'varisource_silence_seconds{stream="slow"}', values: 0+60x80}
      - {series: 'varisource_silence_limit_seconds{stream="slow"}', values: 9000x80}
      - {series: 'varisource_silence_seconds{stream="unpaced"}', values: 0+60x80}
      - {series: 'varisource_silence_limit_seconds{stream="paused"}', values: 120x80}
    alert_rule_test:
      - alertname: VarisourceLineSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, stream: paced}
            exp_annotations:
              summary: paced has had no scan for 5m 0s.
              description: &sender See to the line's sender. For a planned stop, pause the stream.
      - {alertname: VarisourceLineSilent, eval_time: 55m}
      - alertname: VarisourceLineSilent
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, stream: unpaced}
            exp_annotations: {summary: unpaced has had no scan for 1h 10m 0s., description: *sender}

  - name: rejections that rise, or come in one burst for no stream, but not a stray one
    interval: 1m
    input_series:
      - {series: 'varisource_scans_total{stream="bead", outcome="scored"}', values: 0+90x60}
      - {series: 'varisource_scans_total{stream="bead", outcome="rejected"}', values: 0x30 10+10x29}
      - {series: 'varisource_scans_total{outcome="rejected"}', values: _x10 500x50}
      - {series: 'varisource_scans_total{stream="stray", outcome="rejected"}', values: _x10 1x50}
    alert_rule_test:
      - alertname: VarisourceRejectionsRising
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 100% of the scans for unknown streams are rejected.
              description: &replay /v1/rejections has the causes. Mend them, and replay.
      - {alertname: VarisourceRejectionsRising, eval_time: 29m}
      - alertname: VarisourceRejectionsRising
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, stream: bead}
            exp_annotations: {summary: 10% of the scans for bead are rejected., description: *replay}

  - name: a failed training counts for an hour, or as long as there is no model
    interval: 1m
    input_series:
      - {series: 'varisource_job_failures_total{stream="new"}', values: 0x5 1x100}
      - {series: 'varisource_active_model{stream="new"}', values: 0x105}
      - {series: 'varisource_job_failures_total{stream="old"}', values: 0x5 1x100}
      - {series: 'varisource_active_model{stream="old"}', values: 3x105}
    alert_rule_test:
      - {alertname: VarisourceTrainingFailed, eval_time: 4m}
      - alertname: VarisourceTrainingFailed
        eval_time: 10m
        exp_alerts:
          - &first
            exp_labels: {severity: warning, stream: new}
            exp_annotations:
              summary: A training or re-scoring of new failed.
              description: &jobs The stream's jobs give the error.
          - exp_labels: {severity: warning, stream: old}
            exp_annotations: {summary: A training or re-scoring of old failed., description: *jobs}
      - {alertname: VarisourceTrainingFailed, eval_time: 90m, exp_alerts: [*first]}

  - name: storage that will be full within days, or almost is
    interval: 1m
    input_series:
      - {series: 'varisource_storage_size_bytes{store="blobs"}', values: 10000x60}
      - {series: 'varisource_storage_free_bytes{store="blobs"}', values: 4060-1x60}
      - {series: 'varisource_storage_size_bytes{store="database"}', values: 100x60}
      - {series: 'varisource_storage_free_bytes{store="database"}', values: 4x60}
    alert_rule_test:
      - alertname: VarisourceStorageFillingUp
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, store: blobs}
            exp_annotations:
              summary: The blobs storage has 40% left.
              description: &space Add space, or set VARISOURCE_KEEP_SCANS_DAYS.
          - exp_labels: {severity: warning, store: database}
            exp_annotations: {summary: The database storage has 4% left., description: *space}
      - alertname: VarisourceStorageAlmostFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, store: database}
            exp_annotations:
              summary: The database storage has only 4% left.
              description: Add space now. Once it is full, no scan is stored.
