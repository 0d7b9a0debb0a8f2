{{- if and .Values.blobs.url .Values.blobs.existingClaim }}
{{- fail "Set blobs.url or blobs.existingClaim, not both." }}
{{- end }}
{{- if not (or .Values.blobs.url .Values.blobs.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "varisource.claim" . }}
  labels: {{- include "varisource.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep # the scans outlast an uninstall, as the database does
spec:
  accessModes: [{{ include "varisource.accessMode" . }}]
  {{- with .Values.blobs.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.blobs.size | quote }}
{{- end }}
