{{- $ports := dict "api" 8000 "ingest" 8001 "trainer" 8002 }}
{{- if not .Values.kafka.bootstrap }}{{ $ports = omit $ports "ingest" }}{{ end }}
{{- $onOneNode := and (not .Values.blobs.url) (eq (include "varisource.accessMode" .) "ReadWriteOnce") }}
{{- if and $onOneNode .Values.trainer.gpu.enabled (not .Values.blobs.accessMode) }}
{{- fail "A ReadWriteOnce volume keeps all pods on one node, which may have no GPU. Set blobs.url to a bucket, or blobs.accessMode: ReadWriteMany, or ReadWriteOnce if the nodes that they may take all have one." }}
{{- end }}
{{- range $service, $port := $ports }}
{{- $own := deepCopy (get $.Values $service) }}
{{- if $onOneNode }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := append (dig "podAffinity" $required list $own.affinity) (include "varisource.besideTheOthers" $ | fromYaml) }}
{{- $own = mergeOverwrite $own (dict "affinity" (dict "podAffinity" (dict $required $terms))) }}
{{- end }}
{{- $gpu := dig "gpu" "enabled" false $own }}
{{- $kafka := ternary $.Values.kafka dict (eq $service "ingest") }}
{{- if $gpu }}
{{- $own = mergeOverwrite $own (dict "resources" (dict "limits" (dict "nvidia.com/gpu" 1))) }}
{{- $toleration := dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule" }}
{{- $_ := set $own "tolerations" (append $own.tolerations $toleration) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "varisource.name" $ }}-{{ $service }}
  labels: {{- include "varisource.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $service }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- if $gpu }}
  strategy: # a new pod would wait for ever for the GPU that the old one holds
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "varisource.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $service }}
  template:
    metadata:
      labels: {{- include "varisource.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $service }}
      {{- with $.Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      terminationGracePeriodSeconds: 45
      {{- if and $gpu $own.gpu.runtimeClassName }}
      runtimeClassName: {{ $own.gpu.runtimeClassName | quote }}
      {{- end }}
      {{- include "varisource.pod" (dict "root" $ "own" $own) | nindent 6 }}
        {{- if not $.Values.blobs.url }}
        - name: blobs
          persistentVolumeClaim:
            claimName: {{ include "varisource.claim" $ | quote }}
        {{- end }}
        {{- with $kafka.caSecret }}
        - name: kafka-ca
          secret:
            secretName: {{ . | quote }}
            items: [{key: ca.crt, path: ca.crt}]
        {{- end }}
      containers:
        - name: {{ $service }}
          {{- include "varisource.image" (dict "root" $ "gpu" $gpu) | nindent 10 }}
          args: [{{ $service }}]
          ports:
            - {name: http, containerPort: {{ $port }}}
          env:
            {{- include "varisource.databaseEnv" $ | nindent 12 }}
            - name: VARISOURCE_BLOB_URL
              value: {{ $.Values.blobs.url | default "/data/blobs" | quote }}
            {{- with $.Values.database.capacityGB }}
            - name: VARISOURCE_DATABASE_CAPACITY_GB
              value: {{ . | quote }}
            {{- end }}
            {{- with $.Values.keepScansDays }}
            - name: VARISOURCE_KEEP_SCANS_DAYS
              value: {{ int . | quote }}
            {{- end }}
            {{- if eq $service "api" }}
            {{- include "varisource.secret" (dict "root" $ "name" "VARISOURCE_ADMIN_TOKEN" "key" "admin-token") | nindent 12 }}
            {{- include "varisource.secret" (dict "root" $ "name" "VARISOURCE_SECRET_KEY" "key" "secret-key") | nindent 12 }}
            - name: VARISOURCE_BEHIND_TLS_PROXY # or else the NetworkPolicy keeps others out
              value: "true"
            {{- end }}
            {{- if eq $service "trainer" }}
            - name: VARISOURCE_DEVICE
              value: {{ ternary "cuda" "cpu" $gpu }}
            - name: OMP_NUM_THREADS # PyTorch would start one for each of the node's cores
              valueFrom:
                resourceFieldRef: {resource: requests.cpu, divisor: "1"}
            {{- end }}
            {{- with $kafka.bootstrap }}
            - name: VARISOURCE_KAFKA_BOOTSTRAP
              value: {{ . | quote }}
            {{- end }}
            {{- with $kafka.username }}
            - name: VARISOURCE_KAFKA_USERNAME
              value: {{ . | quote }}
            {{- include "varisource.secret" (dict "root" $ "name" "VARISOURCE_KAFKA_PASSWORD" "key" "kafka-password") | nindent 12 }}
            {{- end }}
            {{- if $kafka.caSecret }}
            - name: VARISOURCE_KAFKA_CA_FILE
              value: /kafka/ca.crt
            {{- end }}
          startupProbe: # it answers once the database has
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 8
          resources: {{- toYaml $own.resources | nindent 12 }}
          {{- include "varisource.container" $ | nindent 10 }}
            {{- if not $.Values.blobs.url }}
            - {name: blobs, mountPath: /data/blobs}
            {{- end }}
            {{- if $kafka.caSecret }}
            - {name: kafka-ca, mountPath: /kafka, readOnly: true}
            {{- end }}
{{- end }}
