# What is read from the database is the same from every service, so the rules take its max.
groups:
  - name: varisource
    rules:
      - record: varisource:lag_messages
        expr: sum(max by (partition) (varisource_lag_messages))

      # A counter appears with its first scans already in it, and `increase` would miss those.
      - record: varisource:scans:15m
        expr: >-
          sum by (stream, outcome) (
            (varisource_scans_total unless varisource_scans_total offset 15m)
            or increase(varisource_scans_total[15m])
          )

      - record: varisource:storage_free:ratio
        expr: min by (store) (varisource_storage_free_bytes / varisource_storage_size_bytes)

      - record: varisource:storage_free_bytes
        expr: min by (store) (varisource_storage_free_bytes)

      - alert: VarisourceServiceDown
        expr: up{job=~"varisource-(api|ingest|trainer)"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} doesn't answer."
          description: See its log, and whether it ran out of memory.

      # A stopped container or a deleted pod is no longer a target, and so has no `up`.
      - alert: VarisourceServiceMissing
        expr: absent(up{job="varisource-api"}) or absent(up{job="varisource-trainer"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.job }} is running."
          description: Start it. A trainer may be waiting for a GPU.

      - alert: VarisourceIngestMissing
        expr: absent(up{job="varisource-ingest"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No ingest worker is running.
          description: Start one before the topic's retention ends. Until then, scans wait in Kafka.

      - alert: VarisourceDatabaseDown
        expr: min(varisource_database_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A service can't reach the database.
          description: Meanwhile HTTP answers 503, and scans wait in Kafka.

      - alert: VarisourceKafkaDown
        expr: up{job="varisource-ingest"} == 1 unless on (job, instance) varisource_lag_messages
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The worker at {{ $labels.instance }} can't reach Kafka, or a topic is missing or compacted."
          description: The worker's log names the cause.

      - alert: VarisourceLagGrowing
        expr: varisource:lag_messages > 100 and deriv(varisource:lag_messages[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} scans wait in Kafka, and the workers aren't catching up."
          description: See the workers' logs. More workers help only where several partitions are busy.

      - alert: VarisourceScansLost
        expr: max(increase(varisource_lost_offsets_total[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted scans that no worker had read.
          description: /v1/losses lists the gaps. Send those scans again, and lengthen the retention.

      # A stream with no expected pace is given an hour.
      - alert: VarisourceLineSilent
        expr: >-
          min by (stream) (varisource_silence_seconds) > on (stream) (
            max by (stream) (varisource_silence_limit_seconds)
            or 3600 * group by (stream) (varisource_silence_seconds)
          )
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stream }} has had no scan for {{ $value | humanizeDuration }}."
          description: See to the line's sender. For a planned stop, pause the stream.

      - alert: VarisourceRejectionsRising
        expr: >-
          (sum by (stream) (varisource:scans:15m{outcome="rejected"}) >= 5)
          / sum by (stream) (varisource:scans:15m) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the scans for
            {{ or $labels.stream "unknown streams" }} are rejected.
          description: /v1/rejections has the causes. Mend them, and replay.

      # It lasts an hour, or as long as the stream is left with no model.
      - alert: VarisourceTrainingFailed
        expr: >-
          max by (stream) (increase(varisource_job_failures_total[1h])) > 0
          or (
            max by (stream) (varisource_job_failures_total) > 0
            and max by (stream) (varisource_active_model) == 0
          )
        labels: {severity: warning}
        annotations:
          summary: "A training or re-scoring of {{ $labels.stream }} failed."
          description: The stream's jobs give the error.

      - alert: VarisourceStorageFillingUp
        expr: >-
          varisource:storage_free:ratio < 0.15
          or (
            varisource:storage_free:ratio < 0.5
            and predict_linear(varisource:storage_free_bytes[6h], 3 * 86400) < 0
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.store }} storage has {{ $value | humanizePercentage }} left."
          description: Add space, or set VARISOURCE_KEEP_SCANS_DAYS.

      - alert: VarisourceStorageAlmostFull
        expr: varisource:storage_free:ratio < 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.store }} storage has only {{ $value | humanizePercentage }} left."
          description: Add space now. Once it is full, no scan is stored.
