# Advice for every pod of the namespace. Nothing is changed.
apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata:
  name: advice
spec:
  selector: {}
  mode: Recommend
