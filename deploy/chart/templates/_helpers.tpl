{{- define "verticalsizer.selector" -}}
app.kubernetes.io/name: verticalsizer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. The labels come last, so that a caller can add more. */}}
{{- define "verticalsizer.metadata" -}}
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "verticalsizer.selector" . | nindent 4 }}
{{- end }}

{{- define "verticalsizer.subjects" -}}
subjects:
- {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- define "verticalsizer.arguments" -}}
{{- $prometheus := .Values.prometheus }}
{{- $flags := dict
  "install-name" .Release.Name
  "own-namespace" .Release.Namespace
  "health-address" ":8080"
  "metrics-address" ":8081"
  "interval" .Values.interval
  "step" .Values.step
  "resizes-per-minute" (int .Values.resizesPerMinute)
  "evictions-per-minute" (int .Values.evictionsPerMinute)
  "log-format" .Values.logFormat
  "watch-namespaces" (join "," .Values.watchNamespaces)
  "exclude-namespaces" (join "," .Values.excludeNamespaces)
  "prometheus-url" (required "Set prometheus.url to the Prometheus that scrapes cAdvisor" $prometheus.url)
  "prometheus-timeout" $prometheus.timeout
  "prometheus-matcher" $prometheus.matcher
}}
{{- range $file := list "token" "password" "ca" "cert" "key" }}
  {{- with get $prometheus.secret (print $file "Key") }}
    {{- $_ := set $flags (printf "prometheus-%s-file" $file) (print "/etc/prometheus-credentials/" .) }}
  {{- end }}
{{- end }}
{{- $arguments := list "run" }}
{{- range $flag, $value := $flags }}
  {{- if $value }}{{ $arguments = append $arguments (printf "--%s=%v" $flag $value) }}{{ end }}
{{- end }}
{{- range $flag, $pairs := dict "label" $prometheus.labels "header" $prometheus.headers }}
  {{- range $name, $value := $pairs }}
    {{- $text := kindIs "string" $value | ternary $value (int64 $value) }}
    {{- $arguments = append $arguments (printf "--prometheus-%s=%s=%v" $flag $name $text) }}
  {{- end }}
{{- end }}
{{- /* Escape each $, because the kubelet would expand $(NAME) in a container's arguments. */}}
{{- toYaml $arguments | replace "$" "$$" }}
{{- end }}
