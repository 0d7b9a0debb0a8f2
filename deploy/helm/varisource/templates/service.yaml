apiVersion: v1
kind: Service
metadata:
  name: {{ include "varisource.name" . }}-api
  labels: {{- include "varisource.labels" . | nindent 4 }}
spec:
  selector: {{- include "varisource.selector" . | nindent 4 }}
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8000, targetPort: http}
