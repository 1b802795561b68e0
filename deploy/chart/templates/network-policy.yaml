{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "verticalsizer.metadata" . }}
spec:
  podSelector:
    matchLabels:
      {{- include "verticalsizer.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  - ports: [{port: webhook}]  # from anywhere, since no selector names the API server
  - ports: [{port: metrics}]
    from: {{ toJson .Values.networkPolicy.metricsFrom }}
{{- end }}
