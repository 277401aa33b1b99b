{{- if or (not (.Values.agent).enabled) (.Values.monitoring.serviceMonitor).enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "atoll.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "atoll.labels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ include "atoll.port" . }}
      targetPort: metrics
      protocol: TCP
{{- end }}
