# Makes the pods labelled tier=database Guaranteed, replacing them one at a time if it must.
apiVersion: verticalsizer.io/v1alpha1
kind: VerticalSizer
metadata:
  name: database
spec:
  selector:
    matchLabels: {tier: database}
  qosClass: Guaranteed
  mode: InPlaceOrRecreate
  cpu:
    paddingPercent: 50  # room against throttling
