{{- if and .Values.kafka.bootstrap .Values.ingest.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "varisource.name" . }}-ingest
  labels: {{- include "varisource.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "varisource.name" . }}-ingest
  minReplicas: {{ max 1 .Values.ingest.replicas }}
  maxReplicas: {{ max .Values.ingest.replicas .Values.ingest.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.ingest.autoscaling.cpuPercent }}}
{{- end }}
