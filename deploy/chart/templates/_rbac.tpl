{{/* The effective pullRights. A host before 1.30 can't confine the permissions, so Confined means None there. */}}
{{- define "atoll.pullRights" -}}
{{- $desired := .Values.pullRights | default "Confined" }}
{{- if or (.Values.agent).enabled (and (eq $desired "Confined") (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version)) -}}
None
{{- else -}}
{{ $desired }}
{{- end }}
{{- end }}

{{/* The metadata of the permissions for Pull members, and of the policy that confines them. */}}
{{- define "atoll.pullMetadata" -}}
name: {{ include "atoll.name" . }}-pull
labels:
  {{- include "atoll.labels" . | nindent 2 }}
{{- end }}

{{/* A role's binding to the ServiceAccount. It takes a list: the root, and the role's kind, name and namespace. */}}
{{- define "atoll.binding" -}}
{{- $root := first . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
metadata:
  name: {{ index . 2 }}
  {{- with index . 3 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "atoll.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ include "atoll.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end }}

{{- define "atoll.electionRules" -}}
# RBAC can't limit a create to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "atoll.name" . }}]
  verbs: [get, update]
{{- end }}
