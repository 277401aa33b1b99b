{{- $agent := (.Values.agent).enabled | default false }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- if $agent }}
  {{- $sources := list }}
  {{- range $i, $secret := include "atoll.hostSecrets" . | splitList "," }}
    {{- $file := dict "key" "kubeconfig" "path" (printf "host-%d" (add1 $i)) }}
    {{- $sources = append $sources (dict "secret" (dict "name" $secret "items" (list $file))) }}
  {{- end }}
  {{- /* Mount a directory, because the kubelet never updates a file that is mounted with subPath. */}}
  {{- $volumes = list (dict "name" "hosts" "projected" (dict "sources" $sources)) }}
  {{- $mounts = list (dict "name" "hosts" "mountPath" "/etc/atoll/hosts" "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "atoll.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "atoll.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "atoll.strings" (merge (include "atoll.labels" . | fromYaml) (.Values.podLabels | default dict)) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- include "atoll.strings" . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "atoll.name" . }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ $agent | ternary "agent" "manager" }}
          image: {{ required "no image of Atoll is published: build and push one with `make image IMAGE=...`, then give --set image=..." .Values.image | quote }}
          {{- with .Values.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          {{- if $agent }}
          command: [/member-agent]
          {{- end }}
          args:
            {{- include ($agent | ternary "atoll.agentArgs" "atoll.args") . | nindent 12 }}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: {{ include "atoll.port" . }}
              protocol: TCP
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with concat $mounts (.Values.extraVolumeMounts | default list) }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if kindIs "invalid" .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "atoll.labels" . | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- include "atoll.strings" . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- range $field := list "topologySpreadConstraints" "affinity" "tolerations" "imagePullSecrets" "initContainers" }}
      {{- with index $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with concat $volumes (.Values.extraVolumes | default list) }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}
