apiVersion: v1
kind: Service
metadata:
  {{- include "atoll.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "atoll.labels" . | nindent 4 }}
  ports:
    - name: metrics
      port: 10253
      targetPort: metrics
      protocol: TCP
