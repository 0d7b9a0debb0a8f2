{{- $labels := merge (include "varisource.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.operator }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "varisource.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "varisource.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      relabelings: # the rules and dashboards rely on these job names
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          regex: (.+)
          replacement: varisource-$1
          targetLabel: job
---
{{- $spec := .Files.Get "files/alerts.yml" | fromYaml }}
{{- if not $spec.groups }}
{{- fail "files/alerts.yml must be a symbolic link to the rules. Check out with core.symlinks on." }}
{{- end }}
{{- range $group := $spec.groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if or $.Values.kafka.bootstrap (ne (get . "alert") "VarisourceIngestMissing") }}
{{- $rules = append $rules . }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $rules }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "varisource.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "varisource.name" . }}-dashboards
  labels: {{- merge (include "varisource.labels" . | fromYaml) .Values.monitoring.dashboardLabels | toYaml | nindent 4 }}
data:
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  varisource-{{ base $path }}: {{ $.Files.Get $path | quote }}
  {{- end }}
{{- end }}
