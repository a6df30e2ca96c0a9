{{- $name := include "ripple.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- /* The labels that the ServiceMonitor gives our series. */}}
{{- $ours := printf "job=%q, namespace=%q" (print $name "-metrics") .Release.Namespace }}
{{- if or $monitoring.serviceMonitor $monitoring.rules $monitoring.dashboard }}
---
# One Service for every pod: those of the functions overlap under singlePod, and admit's has no such port.
apiVersion: v1
kind: Service
{{ include "ripple.metadata" (list . "metrics") }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "ripple.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- end }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "ripple.metadata" (list . "metrics") }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "ripple.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - { port: http, path: /metrics }
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "ripple.metadata" (list . "alerts") }}
    {{- with $monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- $file := .Files.Get "monitoring/rules.yaml" | replace `job="kube-ripple"` $ours | fromYaml }}
{{- $group := first $file.groups }}
{{- $rules := list }}
{{- range $group.rules }}
{{- if not (has .alert $monitoring.disabledRules) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- if $monitoring.dashboard }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "monitoring/panels.yaml" | replace `job="kube-ripple"` $ours | fromYamlArray }}
{{- $targets := list }}
{{- range $legend, $expr := $panel.queries }}
{{- $targets = append $targets (dict "refId" (index (list "A" "B" "C" "D") (len $targets)) "expr" $expr "legendFormat" $legend "datasource" $source) }}
{{- end }}
{{- $place := dict "w" 12 "h" 8 "x" (mod $index 2 | mul 12) "y" (div $index 2 | mul 8) }}
{{- $fields := dict "defaults" (dict "unit" ($panel.unit | default "short") "min" 0) "overrides" list }}
{{- $panels = append $panels (dict "id" (add1 $index) "type" "timeseries" "title" $panel.title "datasource" $source "gridPos" $place "fieldConfig" $fields "targets" $targets) }}
{{- end }}
{{- $variables := list (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus") }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ripple.metadata" (list . "dashboard") }}
    {{- merge (dict) $monitoring.labels (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  {{ .Release.Namespace }}-{{ $name }}.json: |
    {{- dict "uid" (print "kube-ripple-" (sha256sum $ours | trunc 12)) "title" (printf "kube-ripple (%s/%s)" .Release.Namespace $name) "tags" (list "kube-ripple") "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-6h" "to" "now") "templating" (dict "list" $variables) "panels" $panels | toPrettyJson | nindent 4 }}
{{- end }}
