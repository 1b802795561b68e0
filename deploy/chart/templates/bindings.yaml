{{- $name := .Release.Name -}}
apiVersion: v1
kind: ServiceAccount
{{ include "verticalsizer.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "verticalsizer.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
{{ include "verticalsizer.subjects" . }}
{{- range $suffix := empty .Values.watchNamespaces | ternary (list "" "-cluster" "-fleet") (list "-cluster") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print $name $suffix | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ print $name $suffix | quote }}}
{{ include "verticalsizer.subjects" $ }}
{{- end }}
{{- range .Values.watchNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-pods
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
{{ include "verticalsizer.subjects" $ }}
{{- end }}
