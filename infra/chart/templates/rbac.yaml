{{- $name := include "ripple.name" . }}
{{- $grants := .Files.Get "generated/grants.yaml" | fromYaml }}
{{- $_ := set $grants "forwarder" (include "ripple.feedGrants" (list . (list "list" "watch")) | fromJsonArray) }}
{{- $_ := set $grants "knative" (include "ripple.feedGrants" (list . (list "get" "list" "watch")) | fromJsonArray) }}
{{- $accounts := concat (include "ripple.components" . | fromJsonArray) (ternary (list "knative") list .Values.knative.enabled) }}
{{- $inNamespaces := list }}
{{- range .Values.deploy.namespaces }}
{{- $inNamespaces = append $inNamespaces (dict "role" "deploy-objects" "namespace" . "accounts" (list "deploy")) }}
{{- end }}
{{- /* Operators keep Leases for their owners, and notifications are kept as Leases too. */}}
{{- $leaseHolders := include "ripple.notifiers" . | fromJsonArray }}
{{- range $accounts }}{{ if has . (list "requeue" "playbook") }}{{ $leaseHolders = append $leaseHolders . | uniq }}{{ end }}{{ end }}
{{- with $leaseHolders }}
{{- $inNamespaces = append $inNamespaces (dict "role" "leases" "namespace" ($.Values.config.stateNamespace | default $.Release.Namespace) "accounts" .) }}
{{- end }}
{{- if has "playbook" $accounts }}
{{- /* Operators read their own Pod, for its labels or its image. */}}
{{- $_ := set $grants "own-pod" (list (dict "resource" "pods" "verbs" (list "get"))) }}
{{- $inNamespaces = append $inNamespaces (dict "role" "own-pod" "namespace" .Release.Namespace "accounts" (list "playbook")) }}
{{- end }}
{{- $roles := $accounts }}
{{- range $inNamespaces }}{{ $roles = append $roles .role | uniq }}{{ end }}
{{- range $roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:{{ . }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
rules: {{- include "ripple.rules" (list $ (get $grants .)) | indent 2 }}
{{- end }}
{{- $pods := list }}
{{- range $accounts }}
{{- $pods = append $pods (include "ripple.podOf" (list $ .)) }}
---
{{ include "ripple.clusterRoleBinding" (list $ . (last $pods)) }}
{{- end }}
{{- range uniq $pods }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "ripple.metadata" (list $ .) }}
{{- end }}
{{- range $inNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}:{{ .role }}
  namespace: {{ quote .namespace }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ $name }}:{{ .role }}" }
subjects:
  {{- range .accounts }}
  - { kind: ServiceAccount, name: {{ $name }}-{{ include "ripple.podOf" (list $ .) }}, namespace: {{ $.Release.Namespace | quote }} }
  {{- end }}
{{- end }}
