{{- if .Values.ingress.enabled }}
{{- $host := required "Set ingress.host to the name that the plant will use." .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "varisource.name" . }}
  labels: {{- include "varisource.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ $host | quote }}]
      secretName: {{ required "Set ingress.tlsSecret: tokens must not cross the network unencrypted." .Values.ingress.tlsSecret | quote }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "varisource.name" . }}-api
                port: {name: http}
{{- end }}
