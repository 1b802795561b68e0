{{- /* Helm never upgrades what is in a chart's crds/. The annotation keeps users' sizers through an uninstall. */}}
{{- if .Values.crds.install }}
{{- range $_, $file := .Files.Glob "files/crds/*.yaml" }}
---
{{ toString $file | fromYaml | merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
