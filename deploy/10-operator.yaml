# Generated from the chart by `make manifests`. Set the image and --prometheus-url before you apply it.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: verticalsizer
      app.kubernetes.io/instance: "verticalsizer"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
---
# What is needed in each namespace that is sized. An install for some namespaces binds it there, with RoleBindings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "verticalsizer"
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
  name: verticalsizer-cluster
rules:
# The largest size that a pod can have.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
# Our own webhook's rules and certificate, and no other's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: ["verticalsizer"]
  verbs: [get, patch]
---
# ClusterVerticalSizers, the namespaces that they select, and the report in each. An install for some namespaces
# does without.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: verticalsizer-fleet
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
---
# Whoever may view a namespace may read its sizers, reports and slices.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: verticalsizer-view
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
  name: verticalsizer-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- apiGroups: [verticalsizer.io]
  resources: [verticalsizers]
  verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "verticalsizer"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "verticalsizer"}
subjects:
- {kind: ServiceAccount, name: "verticalsizer", namespace: "verticalsizer"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "verticalsizer-cluster"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "verticalsizer-cluster"}
subjects:
- {kind: ServiceAccount, name: "verticalsizer", namespace: "verticalsizer"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "verticalsizer-fleet"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "verticalsizer-fleet"}
subjects:
- {kind: ServiceAccount, name: "verticalsizer", namespace: "verticalsizer"}
---
# The Lease that picks the replica that writes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "verticalsizer"}
subjects:
- {kind: ServiceAccount, name: "verticalsizer", namespace: "verticalsizer"}
---
apiVersion: v1
kind: Service
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
spec:
  selector:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 8081, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "verticalsizer"
  namespace: "verticalsizer"
  labels:
    app.kubernetes.io/name: verticalsizer
    app.kubernetes.io/instance: "verticalsizer"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: verticalsizer
      app.kubernetes.io/instance: "verticalsizer"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: verticalsizer
        app.kubernetes.io/instance: "verticalsizer"
    spec:
      serviceAccountName: "verticalsizer"
      enableServiceLinks: false  # they would set VERTICALSIZER_* variables
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: verticalsizer
            app.kubernetes.io/instance: "verticalsizer"
      containers:
      - name: operator
        image: "verticalsizer:0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - run
        - --evictions-per-minute=60
        - --health-address=:8080
        - --install-name=verticalsizer
        - --interval=1m
        - --log-format=text
        - --metrics-address=:8081
        - --own-namespace=verticalsizer
        - --prometheus-timeout=30s
        - --prometheus-url=http://prometheus-operated.monitoring:9090
        - --resizes-per-minute=600
        - --step=5m
        ports:
        - {name: webhook, containerPort: 10250}
        - {name: health, containerPort: 8080}
        - {name: metrics, containerPort: 8081}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 2
          failureThreshold: 60
        readinessProbe:
          tcpSocket: {port: webhook}
          periodSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
        lifecycle:
          preStop: {sleep: {seconds: 3}}  # until the API server no longer sends admission requests here
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 384Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: certificate, mountPath: /tmp}
      volumes:
      - {name: certificate, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
---
# The operator fills in the webhooks and their certificate. This object is here so that it goes with the install.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "verticalsizer"
