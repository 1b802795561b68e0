apiVersion: v1
kind: ServiceAccount
metadata:
  name: verticalsizer
  namespace: verticalsizer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: verticalsizer
rules:
# What to size, and what came of it.
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers]
  verbs: [list, watch]
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers/status]
  verbs: [patch]
# The pods, and the rules that a resize must meet. A change to one wakes its namespace.
- apiGroups: [""]
  resources: [pods, resourcequotas, limitranges]
  verbs: [list, watch]
# This subresource changes CPU and memory, and nothing else of a pod.
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
# The largest size that a pod can have.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
# Which workload a pod belongs to, and the room that its rollout needs.
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [list]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [list]
# A record of each resize.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: verticalsizer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: verticalsizer}
subjects:
- {kind: ServiceAccount, name: verticalsizer, namespace: verticalsizer}
