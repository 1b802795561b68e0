{{- $secret := .Values.prometheus.secret }}
{{- $keys := omit $secret "name" | values | compact }}
{{- if ne (empty $secret.name) (empty $keys) }}
  {{- fail "prometheus.secret needs a name, and at least one of its keys, such as tokenKey" }}
{{- end }}
{{- if and $secret.headersKey .Values.prometheus.headers }}
  {{- fail "Give prometheus.headers or prometheus.secret.headersKey, not both" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "verticalsizer.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "verticalsizer.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "verticalsizer.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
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
            {{- include "verticalsizer.selector" . | nindent 12 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
      - name: operator
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        {{- include "verticalsizer.arguments" . | nindent 8 }}
        {{- if or $secret.usernameKey $secret.headersKey .Values.extraEnv }}
        env:
        {{- range $variable, $key := dict "USERNAME" $secret.usernameKey "HEADER" $secret.headersKey }}
        {{- if $key }}
        - name: VERTICALSIZER_PROMETHEUS_{{ $variable }}
          valueFrom: {secretKeyRef: {name: {{ quote $secret.name }}, key: {{ quote $key }}}}
        {{- end }}
        {{- end }}
        {{- range .Values.extraEnv }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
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
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: certificate, mountPath: /tmp}
        {{- if $secret.name }}
        - {name: credentials, mountPath: /etc/prometheus-credentials, readOnly: true}
        {{- end }}
      volumes:
      - {name: certificate, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
      {{- if $secret.name }}
      - {name: credentials, secret: {secretName: {{ quote $secret.name }}}}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "verticalsizer.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "verticalsizer.selector" . | nindent 6 }}
