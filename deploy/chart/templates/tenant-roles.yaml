# Whoever may view a namespace may read its sizers, reports and slices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers, verticalsizerreports, verticalsizerslices]
  verbs: [get, list, watch]
---
# Whoever may edit a namespace's workloads, as its admins may, manages its sizers. Status stays the operator's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers]
  verbs: [create, update, patch, delete, deletecollection]
