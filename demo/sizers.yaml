apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata: {name: shop, namespace: shop}
spec:
  selector: {}
