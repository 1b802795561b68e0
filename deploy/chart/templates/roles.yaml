# What is needed in each namespace that is sized. An install for some namespaces binds it there, with RoleBindings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name | quote }}
rules:
# What to size, and what came of it.
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers]
  verbs: [list, watch]
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers/status]
  verbs: [patch]
# The workloads that do not fit in a status. Creating one as a dry run also shows whether the webhook is reached.
- apiGroups: [verticalsizer.io]
  resources: [verticalsizerslices]
  verbs: [list, watch, create, update, delete]
# The pods, and the rules that a resize must meet. A change to one causes a reconcile of its namespace.
- apiGroups: [""]
  resources: [pods, limitranges]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [get, list, watch]
# This subresource changes CPU and memory, and nothing else of a pod.
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
# InPlaceOrRecreate. An eviction honours PodDisruptionBudgets, which a deletion would not.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# Which workload a pod belongs to, the replicas that it lacks, and the quota that its rollout needs.
- apiGroups: [apps]
  resources: [replicasets, statefulsets, daemonsets]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list, watch]
# Other autoscalers, so that we fight none.
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list, watch]
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers]
  verbs: [list]
# A record of each resize and eviction, and the cause where an owner could not create a pod.
- apiGroups: [""]
  resources: [events]
  verbs: [create, list]
---
# What belongs to no namespace. Every install needs it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-cluster
rules:
# The largest size that a pod can have.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Our own webhook's rules and certificate, and no other's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [{{ .Release.Name | quote }}]
  verbs: [get, patch]
{{- if not .Values.watchNamespaces }}
---
# ClusterVerticalSizers, the namespaces that they select, and the report in each. An install for some namespaces
# does without.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-fleet
rules:
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [verticalsizer.io]
  resources: [clusterverticalsizers]
  verbs: [list, watch]
- apiGroups: [verticalsizer.io]
  resources: [verticalsizerreports]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [verticalsizer.io]
  resources: [clusterverticalsizers/status, verticalsizerreports/status]
  verbs: [patch]
{{- end }}
---
# The Lease that picks the replica that writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "verticalsizer.metadata" . }}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
