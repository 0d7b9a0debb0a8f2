{{- $name := printf "%s-migrate" (include "varisource.name" .) }}
{{- if .Values.reader.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "varisource.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation
data:
  reader.sql: {{ .Files.Get "files/reader.sql" | quote }}
{{- end }}
---
# It runs before the blobs' volume exists, so the services tie that to the database.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {{- include "varisource.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.migration.deadlineSeconds }}
  template:
    metadata:
      labels: {{- include "varisource.labels" . | nindent 8 }}
        app.kubernetes.io/component: migrate
    spec:
      restartPolicy: Never
      {{- include "varisource.pod" (dict "root" . "own" .Values.migration) | nindent 6 }}
        {{- if .Values.reader.enabled }}
        - name: reader
          configMap: {name: {{ $name }}}
        {{- end }}
      {{ ternary "initContainers" "containers" .Values.reader.enabled }}:
        - name: migrate
          {{- include "varisource.image" (dict "root" . "gpu" false) | nindent 10 }}
          args: [migrate]
          env: {{- include "varisource.databaseEnv" . | nindent 12 }}
            {{- include "varisource.secret" (dict "root" $ "name" "VARISOURCE_SECRET_KEY" "key" "secret-key") | nindent 12 }}
          resources: {{- toYaml .Values.migration.resources | nindent 12 }}
          {{- include "varisource.container" . | nindent 10 }}
      {{- if .Values.reader.enabled }}
      containers:
        - name: reader
          image: {{ .Values.reader.image | quote }}
          command: [psql, --no-psqlrc, --file, /sql/reader.sql, $(VARISOURCE_DATABASE_URL)]
          env: {{- include "varisource.databaseEnv" . | nindent 12 }}
            {{- include "varisource.secret" (dict "root" . "name" "READER_PASSWORD" "key" "reader-password") | nindent 12 }}
          resources: {{- toYaml .Values.migration.resources | nindent 12 }}
          {{- include "varisource.container" . | nindent 10 }}
            - {name: reader, mountPath: /sql}
      {{- end }}
