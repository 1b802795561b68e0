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
# InPlaceOrRecreate. An eviction honours PodDisruptionBudgets, which a deletion would not.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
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
# Other autoscalers, so that we fight none.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: [list]
# Which workload a pod that is being created belongs to, and how many more its owner lacks.
- apiGroups: [apps]
  resources: [replicasets, statefulsets, daemonsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
# Our own webhook's rules and certificate, and no other's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [verticalsizer]
  verbs: [get, patch]
# A record of each resize and eviction.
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
