apiVersion: apps/v1
kind: Deployment
metadata:
  name: verticalsizer
  namespace: verticalsizer
spec:
  # One at a time: two operators would each spend the same quota.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: verticalsizer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: verticalsizer}
    spec:
      serviceAccountName: verticalsizer
      enableServiceLinks: false  # they would set VERTICALSIZER_* variables
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        image: verticalsizer:0.1.0  # build it from the Dockerfile, and name your own registry here
        args: [run]
        env:
        - {name: VERTICALSIZER_PROMETHEUS_URL, value: "http://prometheus-operated.monitoring:9090"}
        - {name: VERTICALSIZER_HEALTH_ADDRESS, value: "0.0.0.0:8080"}
        - name: VERTICALSIZER_OWN_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: health, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          initialDelaySeconds: 20
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 256Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: certificate, mountPath: /tmp}
      volumes:
      - {name: certificate, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
