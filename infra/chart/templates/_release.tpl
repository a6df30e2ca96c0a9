{{/* Short enough that every suffix fits a Service's or a CronJob's name. */}}
{{- define "ripple.name" -}}
{{ .Values.fullnameOverride | default .Release.Name | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "ripple.selector" -}}
app.kubernetes.io/name: kube-ripple
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ripple.labels" -}}
{{ include "ripple.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object. Takes (list $ SUFFIX). */}}
{{- define "ripple.metadata" -}}
{{- $root := first . -}}
metadata:
  name: {{ include "ripple.name" $root }}-{{ last . }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "ripple.labels" $root | nindent 4 }}
{{- end }}

{{- define "ripple.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The functions that follow cluster changes, wherever they run. As JSON, like the next two. */}}
{{- define "ripple.controllers" -}}
{{- $names := .Files.Get "generated/names.yaml" | fromYaml }}
{{- concat $names.controllers (.Values.operator.watches | empty | ternary list $names.operatorControllers) | toJson }}
{{- end }}

{{/* The functions that this release runs. */}}
{{- define "ripple.functions" -}}
{{- $names := include "ripple.controllers" . | fromJsonArray }}
{{- range $name, $on := dict "admit" .Values.admit.enabled "ingest" .Values.ingest.enabled "deploy" .Values.deploy.namespaces "playbook" .Values.operator.playbookImage }}
{{- if $on }}{{ $names = append $names $name }}{{ end }}
{{- end }}
{{- ternary $names list .Values.functions.enabled | toJson }}
{{- end }}

{{/* The functions that send notifications: with receivers, all but the webhooks. */}}
{{- define "ripple.notifiers" -}}
{{ empty .Values.notify | ternary list (without (include "ripple.functions" . | fromJsonArray) "admit" "ingest") | toJson }}
{{- end }}

{{/* Everything that this release runs. */}}
{{- define "ripple.components" -}}
{{ concat (include "ripple.functions" . | fromJsonArray) (ternary (list "forwarder") list .Values.forwarder.enabled) | toJson }}
{{- end }}

{{/* The name of the Deployment, and of the ServiceAccount, that a component runs in. Takes (list $ COMPONENT). */}}
{{- define "ripple.podOf" -}}
{{ if and (first .).Values.singlePod (ne (last .) "knative") }}all{{ else }}{{ last . }}{{ end }}
{{- end }}

{{/* Empty unless this release runs admit. */}}
{{- define "ripple.admits" -}}
{{ if and .Values.admit.enabled .Values.functions.enabled }}true{{ end }}
{{- end }}

{{- define "ripple.admitReplicas" -}}
{{ ternary 1 (.Values.admit.replicas | default .Values.functions.replicas) .Values.singlePod }}
{{- end }}

{{/* Empty if Helm can look objects up. Under `helm template`, and so under Argo CD, it cannot. */}}
{{- define "ripple.onlyRendered" -}}
{{ if not (lookup "v1" "Namespace" "" "kube-system") }}true{{ end }}
{{- end }}

{{/* The one that is rendered empty has a name of its own: it cannot be of type tls, and a type cannot change. */}}
{{- define "ripple.tlsSecret" -}}
{{ include "ripple.name" . }}-admit-{{ if and (include "ripple.onlyRendered" .) (not .Values.admit.certManager) }}certificate{{ else }}tls{{ end }}
{{- end }}

{{- define "ripple.functionsUrl" -}}
http://{{ include "ripple.name" . }}-{function}.{{ .Release.Namespace }}.svc:8080/{function}
{{- end }}

{{- define "ripple.tokenSecret" -}}
{{ .Values.token.existingSecret | default (printf "%s-token" (include "ripple.name" .)) }}
{{- end }}

{{- define "ripple.podSettings" -}}
securityContext: {{ toJson .Values.podSecurityContext }}
enableServiceLinks: false
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" | merge (dict "imagePullSecrets" .Values.image.pullSecrets) }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "ripple.containerSettings" -}}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* The setting for Prometheus or a hook, as JSON. Takes (list VOLUME VALUES). */}}
{{- define "ripple.endpoint" -}}
{{- $setting := omit (last .) "tokenSecret" }}
{{- if (last .).tokenSecret }}{{ $_ := set $setting "tokenFile" (printf "/etc/kube-ripple-tokens/%s/token" (first .)) }}{{ end }}
{{- toJson $setting }}
{{- end }}
