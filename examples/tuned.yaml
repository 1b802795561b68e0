# A latency-sensitive service with a mesh sidecar that someone else sizes.
apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {tier: checkout}
  minHistory: 36h
  cpu:
    percentile: 99
    paddingPercent: 25
    minAllowed: 100m
    maxAllowed: 4
    limitPolicy: Keep
  memory:
    window: 14d
    maxAllowed: 8Gi
  containers:
  - name: istio-proxy
    managed: false
  - name: log-shipper
    memory: {limitPolicy: Ratio, limitPercent: 150}
