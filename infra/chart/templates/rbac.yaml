{{- $name := include "ripple.name" . }}
{{- $grants := .Files.Get "generated/grants.yaml" | fromYaml }}
{{- $_ := set $grants "forwarder" (include "ripple.feedGrants" (list . (list "list" "watch")) | fromJsonArray) }}
{{- $_ := set $grants "knative" (include "ripple.feedGrants" (list . (list "get" "list" "watch")) | fromJsonArray) }}
{{- $accounts := concat (include "ripple.components" . | fromJsonArray) (ternary (list "knative") list .Values.knative.enabled) }}
{{- range concat $accounts (has "deploy" $accounts | ternary (list "deploy-objects") list) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:{{ . }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
rules: {{- include "ripple.rules" (list $ (get $grants .)) | indent 2 }}
{{- end }}
{{- range $accounts }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "ripple.metadata" (list $ .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}:{{ . }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:{{ . }}" }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}-{{ . }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- range .Values.deploy.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}:deploy-objects
  namespace: {{ quote . }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:deploy-objects" }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}-deploy, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
