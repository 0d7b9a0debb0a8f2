{{- define "varisource.name" -}}
{{- $own := contains .Chart.Name .Release.Name -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) $own | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "varisource.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "varisource.labels" -}}
{{ include "varisource.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes root and gpu. */}}
{{- define "varisource.image" -}}
{{- $values := .root.Values -}}
{{- $tag := $values.image.tag | default .root.Chart.AppVersion -}}
{{- if .gpu }}{{ $tag = $values.trainer.gpu.imageTag | default (printf "%s-cuda" $tag) }}{{ end -}}
{{- $repository := required "Set image.repository to where you pushed the image." $values.image.repository -}}
image: {{ printf "%s:%s" $repository $tag | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
{{- end -}}

{{/* Takes root, name and key. */}}
{{- define "varisource.secret" -}}
- name: {{ .name }}
  valueFrom:
    secretKeyRef:
      name: {{ required "Set existingSecret to a Secret with database-password, admin-token and secret-key." .root.Values.existingSecret | quote }}
      key: {{ .key }}
{{- end -}}

{{/* The password is apart from the URL, so that it may hold any character. */}}
{{- define "varisource.databaseEnv" -}}
{{- $url := required "Set database.url, such as postgresql://varisource@db/plant." .Values.database.url -}}
{{- if not (regexMatch "^postgres(ql)?://" $url) -}}
{{- fail "database.url must start with postgresql://." -}}
{{- end -}}
{{- if regexMatch "^[a-z]+://[^/@:]*:.*@|[?&]password=" $url -}}
{{- fail "Take the password out of database.url, and put it in the Secret as database-password." -}}
{{- end -}}
- name: VARISOURCE_DATABASE_URL
  value: {{ $url | quote }}
{{ include "varisource.secret" (dict "root" . "name" "PGPASSWORD" "key" "database-password") }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* What every container has. Its volumeMounts come last, so that more can follow. */}}
{{- define "varisource.container" -}}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
{{- with .Values.extraEnvFrom }}
envFrom: {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* What every pod has; takes root and own. Its volumes come last, likewise. */}}
{{- define "varisource.pod" -}}
automountServiceAccountToken: false
{{/* A Service named varisource would otherwise set VARISOURCE_PORT to a URL. */ -}}
enableServiceLinks: false
securityContext: {{- toYaml .root.Values.podSecurityContext | nindent 2 }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $.own $key }}
{{ $key }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- with .root.Values.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- define "varisource.claim" -}}
{{- .Values.blobs.existingClaim | default (printf "%s-blobs" (include "varisource.name" .)) -}}
{{- end -}}

{{/* A claim's mode can't be changed, so one that exists keeps its own. */}}
{{- define "varisource.accessMode" -}}
{{- if .Values.blobs.accessMode -}}
{{- .Values.blobs.accessMode -}}
{{- else -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "varisource.claim" .) -}}
{{- $unseen := ternary "ReadWriteOnce" "ReadWriteMany" (empty .Values.blobs.existingClaim) -}}
{{- $modes := dig "spec" "accessModes" (list $unseen) $claim -}}
{{- ternary "ReadWriteMany" "ReadWriteOnce" (has "ReadWriteMany" $modes) -}}
{{- end -}}
{{- end -}}

{{/* The first pod may take any node, since it matches this term itself. */}}
{{- define "varisource.besideTheOthers" -}}
topologyKey: kubernetes.io/hostname
labelSelector:
  matchLabels: {{- include "varisource.selector" . | nindent 4 }}
  matchExpressions:
    - {key: app.kubernetes.io/component, operator: In, values: [api, ingest, trainer]}
{{- end -}}
