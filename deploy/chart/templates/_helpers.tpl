{{/* atollctl finds the controller-manager and the agent by these names, so they don't include the release name. */}}
{{- define "atoll.name" -}}
{{- if (.Values.agent).enabled -}}
atoll-agent-{{ include "atoll.clusterName" . }}
{{- else -}}
atoll-controller-manager
{{- end }}
{{- end }}

{{- define "atoll.clusterName" -}}
{{ required "the agent needs the name of its Cluster on the host: give --set agent.clusterName=..." .Values.agent.clusterName | include "atoll.text" }}
{{- end }}

{{/* The Secrets of an agent's hosts, in order, separated by commas. */}}
{{- define "atoll.hostSecrets" -}}
{{ .Values.agent.hostSecrets | default (list (print (include "atoll.name" .) "-host-1")) | join "," }}
{{- end }}

{{- define "atoll.port" -}}
{{ (.Values.agent).enabled | default false | ternary 10254 10253 }}
{{- end }}

{{- define "atoll.labels" -}}
app.kubernetes.io/name: atoll
{{- if (.Values.agent).enabled }}
app.kubernetes.io/component: member-agent
app.kubernetes.io/instance: {{ include "atoll.clusterName" . | quote }}
{{- else }}
app.kubernetes.io/component: controller-manager
{{- end }}
{{- end }}

{{/* The metadata of an object in the release's namespace. */}}
{{- define "atoll.metadata" -}}
name: {{ include "atoll.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "atoll.labels" . | nindent 2 }}
{{- end }}

{{/* The same, with the labels and annotations of a group of values. It takes a list: the root, and the group. */}}
{{- define "atoll.metadataWith" -}}
{{- $metadata := include "atoll.metadata" (first .) | fromYaml }}
{{- range $field, $values := pick (last .) "labels" "annotations" }}
  {{- with $values }}
    {{- $_ := merge $metadata (dict $field (include "atoll.strings" . | fromYaml)) }}
  {{- end }}
{{- end }}
{{- toYaml $metadata }}
{{- end }}

{{/* A scalar as the user wrote it. YAML and --set parse 1234567 as a number, which would print as 1.234567e+06. */}}
{{- define "atoll.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Labels or annotations, whose values must be strings. */}}
{{- define "atoll.strings" -}}
{{- $strings := dict }}
{{- range $key, $value := . }}
{{- $_ := set $strings $key (include "atoll.text" $value) }}
{{- end }}
{{- toYaml $strings }}
{{- end }}

{{/* A list, as a flag's value. */}}
{{- define "atoll.commas" -}}
{{- range $i, $item := . }}{{ if $i }},{{ end }}{{ include "atoll.text" $item }}{{ end }}
{{- end }}
