{{- /* Where the chart is only rendered, this Job makes what Helm would have made and then looked up. */}}
{{- $name := include "ripple.name" . }}
{{- $args := list }}
{{- $secrets := list }}
{{- if and .Values.functions.enabled (not .Values.token.existingSecret) }}
{{- $secrets = append $secrets (include "ripple.tokenSecret" .) }}
{{- $args = append $args (printf "--token-secret=%s" (last $secrets)) }}
{{- end }}
{{- $certifies := and (include "ripple.admits" .) (not .Values.admit.certManager) }}
{{- if $certifies }}
{{- $secrets = append $secrets (include "ripple.tlsSecret" .) }}
{{- $args = concat $args (list (printf "--tls-secret=%s" (last $secrets)) (printf "--webhook=%s-admit" $name)) }}
{{- end }}
{{- if and $secrets (include "ripple.onlyRendered" .) }}
{{- range $secrets }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "ripple.labels" $ | nindent 4 }}
type: Opaque
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "ripple.metadata" (list . "bootstrap") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "ripple.metadata" (list . "bootstrap") }}
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $secrets }}, verbs: [get, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "ripple.metadata" (list . "bootstrap") }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-bootstrap }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}-bootstrap, namespace: {{ .Release.Namespace | quote }} }
{{- if $certifies }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}:bootstrap
  labels: {{- include "ripple.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}-admit]
    verbs: [get, patch]
---
{{ include "ripple.clusterRoleBinding" (list . "bootstrap" "bootstrap") }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{- /* A Job cannot be changed, so other values make another one. */}}
{{ include "ripple.metadata" (list . (printf "bootstrap-%s" (list .Values .Chart.Version | toJson | sha256sum | trunc 8))) }}
  annotations:
    kube-ripple.dev/bind: "off"
    # Not Helm's post-install hook, which Argo CD runs once the pods are healthy. They are waiting for this.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "ripple.labels" . | nindent 8 }}
        app.kubernetes.io/component: bootstrap
    spec:
      restartPolicy: OnFailure
      serviceAccountName: {{ $name }}-bootstrap
      {{- include "ripple.podSettings" . | nindent 6 }}
      containers:
        - name: bootstrap
          image: {{ include "ripple.image" . | quote }}
          {{- include "ripple.containerSettings" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          args: {{ concat (list "bootstrap" (printf "--namespace=%s" .Release.Namespace)) $args | toJson }}
{{- end }}
