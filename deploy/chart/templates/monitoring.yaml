{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "verticalsizer.metadata" . }}
    {{- range $name, $value := .Values.serviceMonitor.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "verticalsizer.selector" . | nindent 6 }}
  endpoints:
  - port: metrics
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "verticalsizer.metadata" . }}
    {{- range $name, $value := .Values.prometheusRule.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "verticalsizer.metadata" . }}
    {{- range $name, $value := .Values.dashboard.labels }}
    {{ $name }}: {{ quote $value }}
    {{- end }}
data:
  verticalsizer.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
