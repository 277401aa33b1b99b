{{- /*
Helm never upgrades what is in a chart's crds/ folder, so these are templates. Deleting a CRD would delete every
object of its kind, so the CRDs stay when the release is uninstalled.
*/}}
{{- if and .Values.crds.install (not (.Values.agent).enabled) }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ merge ($.Files.Get $path | fromYaml) $keep | toYaml }}
{{- end }}
{{- end }}
