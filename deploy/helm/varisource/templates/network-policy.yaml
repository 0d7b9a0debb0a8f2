{{- if not (or .Values.ingress.enabled .Values.api.behindTlsProxy) }}
# The API speaks plain HTTP. Probes and `kubectl port-forward` pass this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "varisource.name" . }}-api
  labels: {{- include "varisource.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "varisource.selector" . | nindent 6 }}
      app.kubernetes.io/component: api
  policyTypes: [Ingress]
  {{- with .Values.monitoring.scrapers }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
