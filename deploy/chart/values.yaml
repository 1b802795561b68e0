prometheus:
  # Required. The URL of the Prometheus that scrapes the kubelets' cAdvisor,
  # such as http://prometheus-operated.monitoring:9090.
  url: ""
  timeout: 30s
  # Label matchers that select this cluster's series if several clusters share the server, such as cluster=prod.
  matcher: ""
  # Set this if your series use other names for the namespace, pod, container or node label, such as {pod: pod_name}.
  labels: {}
  # HTTP headers to send with every query, such as {X-Scope-OrgID: platform}. For secret ones, use secret.headersKey.
  headers: {}
  # An existing Secret in the release's namespace with credentials for Prometheus. Name only the keys that it has.
  secret:
    name: ""
    tokenKey: ""
    usernameKey: ""
    passwordKey: ""
    caKey: ""
    certKey: ""
    keyKey: ""
    # This key holds headers as NAME=VALUE, separated by spaces. It cannot be combined with prometheus.headers.
    headersKey: ""

# There is no published image. Build one from the Dockerfile, and name it here.
image:
  repository: verticalsizer
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Only the leader writes to the cluster, but all replicas serve admission requests.
replicas: 2
interval: 1m
step: 5m
resizesPerMinute: 600
evictionsPerMinute: 60
# Either text or json.
logFormat: text

# Limits this install to these namespaces, and grants it namespaced permissions only there.
watchNamespaces: []
# Namespaces that this install ignores, so that another install can manage them.
excludeNamespaces: []

crds:
  # The CRDs are upgraded with the release, and kept when it is uninstalled. Turn this off for a second install.
  install: true

# These two need the Prometheus Operator. Set the labels that your Prometheus selects them by.
serviceMonitor:
  enabled: false
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# Creates a ConfigMap with a dashboard, which Grafana's sidecar finds by these labels.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Blocks all ingress except admission requests, and metrics scrapes from the peers in metricsFrom.
networkPolicy:
  enabled: false
  metricsFrom: [{namespaceSelector: {}}]

# Enough for 10,000 pods. See docs/fleet.md for a larger cluster.
resources:
  requests: {cpu: 100m, memory: 384Mi}
  limits: {memory: 1Gi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
podAnnotations: {}
extraEnv: []
