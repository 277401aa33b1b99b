{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "atoll.metadataWith" (list $ .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "atoll.labels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "atoll.metadataWith" (list $ .) | nindent 2 }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "atoll.metadataWith" (list $ .) | nindent 2 }}
data:
  atoll.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
