prometheus:
  # Required: the Prometheus that scrapes the kubelets' cAdvisor, such as http://prometheus-operated.monitoring:9090.
  url: ""
  timeout: 30s
  # Picks this cluster's series where several clusters share the server, such as cluster=prod.
  matcher: ""
  # Other names for the labels namespace, pod, container and node, such as {pod: pod_name}.
  labels: {}
  # Sent with every query, such as {X-Scope-OrgID: platform}. One that is a secret goes into secret.headersKey.
  headers: {}
  # A Secret of yours in this namespace. Name the keys that it has.
  secret:
    name: ""
    tokenKey: ""
    usernameKey: ""
    passwordKey: ""
    caKey: ""
    certKey: ""
    keyKey: ""
    # NAME=VALUE, with spaces between several. It does not go with prometheus.headers.
    headersKey: ""

# There is no published image. Build one from the Dockerfile, and name it here.
image:
  repository: verticalsizer
  # The chart's appVersion, unless set.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One writes, and all answer admission.
replicas: 2
interval: 1m
step: 5m
resizesPerMinute: 600
evictionsPerMinute: 60
# text or json
logFormat: text

# Limits this install to some namespaces, with rights only there.
watchNamespaces: []
# Leaves these to another install.
excludeNamespaces: []

crds:
  # They are upgraded with the release, and outlast it. Turn this off for a second install.
  install: true

# These need the Prometheus Operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar to find by its labels.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Lets in only admission requests, and scrapes from metricsFrom.
networkPolicy:
  enabled: false
  metricsFrom: [{namespaceSelector: {}}]

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
extraEnv: []
