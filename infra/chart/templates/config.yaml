{{- $config := dict "secrets" .Values.secrets "referrers" .Values.referrers "deployNamespaces" .Values.deploy.namespaces }}
{{- /* A single pod delivers to itself, which works before its Services have an endpoint. */}}
{{- with .Values.forwarder.deliverTo | default (empty .Values.singlePod | ternary (include "ripple.functionsUrl" .) "") }}{{ $_ := set $config "deliverTo" . }}{{ end }}
{{- if .Values.operator.watches }}{{ $_ := merge $config (dict "watches" "/etc/kube-ripple/watches.yaml") }}{{ end }}
{{- if .Values.functions.enabled }}{{ $_ := set $config "stateNamespace" (.Values.config.stateNamespace | default .Release.Namespace) }}{{ end }}
{{- $_ := set $config "managedBy" (.Values.config.managedBy | default (printf "helm.%s.%s" .Release.Namespace .Release.Name)) }}
{{- $receivers := list }}
{{- range $index, $receiver := .Values.notify }}
{{- $receivers = append $receivers (merge (omit $receiver "secret") (dict "to" (printf "env:RIPPLE_NOTIFY_%d" $index))) }}
{{- end }}
{{- with $receivers }}{{ $_ := set $config "notify" . }}{{ end }}
{{- with .Values.prometheus }}{{ $_ := merge $config (dict "judgeByAlerts" (ne (toString $.Values.config.judgeByAlerts) "false") "prometheus" (include "ripple.endpoint" (list "prometheus" .) | fromJson)) }}{{ end }}
{{- range $name, $hook := .Values.hooks }}{{ $_ := merge $config (dict "hooks" (dict $name (include "ripple.endpoint" (list (printf "hook-%s" $name) $hook) | fromJson))) }}{{ end }}
apiVersion: v1
kind: ConfigMap
{{ include "ripple.metadata" (list . "config") }}
data:
  config.yaml: | {{- merge $config .Values.config | toYaml | nindent 4 }}
  {{- with .Values.operator.watches }}
  watches.yaml: {{ quote . }}
  {{- end }}
