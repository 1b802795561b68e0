apiVersion: v1
kind: Service
metadata:
  name: verticalsizer
  namespace: verticalsizer
spec:
  selector: {app.kubernetes.io/name: verticalsizer}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
# The operator fills in the webhooks and their certificate. This object is here so that it goes with the install.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: verticalsizer
