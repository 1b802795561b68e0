# The demo's namespace. Its usage is generated: see demo/usage.py.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: critical}
value: 1000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: batch}
value: 10
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: batch, namespace: shop}
spec:
  hard: {requests.cpu: "1"}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [batch]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: shared, namespace: shop}
spec:
  hard: {requests.memory: 4310Mi}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [critical, batch]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxSurge: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      priorityClassName: critical
      containers:
      - {name: app, image: web, resources: {requests: {cpu: "2", memory: 512Mi}, limits: {memory: 4Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      priorityClassName: critical
      containers:
      - {name: app, image: database, resources: {requests: {cpu: 250m, memory: 512Mi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: reports, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports}}
    spec:
      priorityClassName: batch
      containers:
      - {name: app, image: reports, resources: {requests: {cpu: 200m, memory: 256Mi}}}
