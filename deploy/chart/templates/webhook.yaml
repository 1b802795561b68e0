apiVersion: v1
kind: Service
{{ include "verticalsizer.metadata" . }}
spec:
  selector:
    {{- include "verticalsizer.selector" . | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 8081, targetPort: metrics}
---
# The operator fills in the webhooks and their certificate. This object is here so that it goes with the install.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name | quote }}
