# Resizes the pods labelled tier=web in place, with every default.
apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
