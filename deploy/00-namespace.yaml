apiVersion: v1
kind: Namespace
metadata:
  name: verticalsizer
  labels:
    pod-security.kubernetes.io/enforce: restricted
