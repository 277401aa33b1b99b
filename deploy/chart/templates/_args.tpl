{{/* The controller-manager's arguments. A flag that the values leave alone is left out, and keeps its own default. */}}
{{- define "atoll.args" -}}
{{- $args := list (print "--namespace=" .Release.Namespace) "--http-address=:10253" }}

{{- /* For these, false, 0 and the empty list are settings. */}}
{{- range $value := list "federationName" "deletionDelay" "maxPendingDeletions" }}
  {{- $text := include "atoll.text" (index $.Values $value) }}
  {{- if and $text (not (kindIs "invalid" (index $.Values $value))) }}
    {{- $args = append $args (printf "--%s=%s" (kebabcase $value) $text) }}
  {{- end }}
{{- end }}
{{- range $value := list "namespaceKinds" "ignoredMetadataPrefixes" }}
  {{- if kindIs "slice" (index $.Values $value) }}
    {{- $args = append $args (printf "--%s=%s" (kebabcase $value) (include "atoll.commas" (index $.Values $value))) }}
  {{- end }}
{{- end }}

{{- /* For these, they are the default. */}}
{{- range $value := list "credentialNamespaces" "allowedExecPlugins" }}
  {{- with index $.Values $value }}
    {{- $args = append $args (printf "--%s=%s" (kebabcase $value) (include "atoll.commas" .)) }}
  {{- end }}
{{- end }}
{{- range $value := list "paused" "federateAllNamespaces" "allowInsecureMembers" }}
  {{- if index $.Values $value }}
    {{- $args = append $args (printf "--%s=true" (kebabcase $value)) }}
  {{- end }}
{{- end }}
{{- with .Values.logLevel }}
  {{- $args = append $args (printf "--v=%d" (int .)) }}
{{- end }}

{{- $reserved := dict
  "--namespace" "the release's namespace decides it"
  "--http-address" "the probes and the Service depend on it"
  "--credential-namespaces" "set credentialNamespaces, which also grants the right to read them"
  "--leader-elect" "two replicas overlap in every rollout, and both would write"
  "--help" "the controller-manager would exit at once"
  "--version" "the controller-manager would exit at once" }}
{{- range .Values.extraArgs }}
  {{- $flag := splitList "=" . | first }}
  {{- with get $reserved $flag }}
    {{- fail (printf "extraArgs can't have %s: %s" $flag .) }}
  {{- end }}
  {{- $args = append $args . }}
{{- end }}
{{- toYaml $args }}
{{- end }}
