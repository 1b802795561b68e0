{{- /* The CRDs are templates because Helm never upgrades the files in a chart's crds/ directory. The annotation
keeps the CRDs, and so users' sizers, when the release is uninstalled. */}}
{{- if .Values.crds.install }}
{{- $files := .Files.Glob "files/crds/*.yaml" }}
{{- if not $files }}
{{- fail "files/crds is a symbolic link to the repository's crds/, and this checkout lacks it. Clone with git -c core.symlinks=true, or apply crds/ with kubectl and set crds.install=false" }}
{{- end }}
{{- range $_, $file := $files }}
---
{{ toString $file | fromYaml | merge (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | toYaml }}
{{- end }}
{{- end }}
