apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata: {name: shop, namespace: shop}
spec:
  selector:
    matchExpressions:
    - {key: app, operator: NotIn, values: [database]}
---
apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata: {name: database, namespace: shop}
spec:
  selector: {matchLabels: {app: database}}
  qosClass: Guaranteed
  mode: InPlaceOrRecreate
  memory: {headroomPercent: 15}  # Its memory use is steady, so it needs less than twice its peak.
