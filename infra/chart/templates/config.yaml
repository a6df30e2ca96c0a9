{{- $config := dict "secrets" .Values.secrets "referrers" .Values.referrers "deployNamespaces" .Values.deploy.namespaces }}
{{- $_ := set $config "deliverTo" (.Values.forwarder.deliverTo | default (include "ripple.functionsUrl" .)) }}
{{- if .Values.operator.watches }}{{ $_ := merge $config (dict "watches" "/etc/kube-ripple/watches.yaml" "leaseNamespace" .Release.Namespace) }}{{ end }}
apiVersion: v1
kind: ConfigMap
{{ include "ripple.metadata" (list . "config") }}
data:
  config.yaml: | {{- merge $config .Values.config | toYaml | nindent 4 }}
  {{- with .Values.operator.watches }}
  watches.yaml: {{ quote . }}
  {{- end }}
