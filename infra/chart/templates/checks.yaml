{{- /* What the values schema cannot say. */}}
{{- $known := (.Files.Get "generated/names.yaml" | fromYaml).variables }}
{{- $instead := dict "token" "token.existingSecret" "ingestToken" "token.existingSecret" "githubToken" "deploy.githubTokenSecret" "secrets" "secrets" "referrers" "referrers" "watches" "operator.watches" "watchesText" "operator.watches" "deployNamespaces" "deploy.namespaces" "deliverTo" "forwarder.deliverTo" "notify" "notify" "prometheus" "prometheus" "hooks" "hooks" }}
{{- range $key, $_ := .Values.config }}
{{- if hasKey $instead $key }}
{{- fail (printf "config.%s: set the value %s instead" $key (get $instead $key)) }}
{{- else if eq $key "admitKey" }}
{{- fail "config.admitKey: the chart's webhook has no key; limit its callers with admit.from" }}
{{- else if eq $key "trustPlatform" }}
{{- fail "config.trustPlatform: nothing checks callers inside a cluster, so the token must; remove it" }}
{{- else if not (hasKey $known $key) }}
{{- fail (printf "config.%s: unknown key; the keys are %s" $key (keys $known | sortAlpha | join ", ")) }}
{{- end }}
{{- end }}
{{- if and .Values.operator.watches (not .Values.operator.owners) }}
{{- fail "operator.owners: list the kinds of operator.watches as plural.group, so that the roles allow them" }}
{{- end }}
{{- if and .Values.operator.playbookImage (not .Values.operator.watches) }}
{{- fail "operator.watches: playbookImage needs it; pass --set-file operator.watches=watches.yaml" }}
{{- end }}
{{- if and (not .Values.functions.enabled) (not .Values.forwarder.deliverTo) }}
{{- fail "forwarder.deliverTo: with functions.enabled false, say where the functions are" }}
{{- end }}
{{- if and (not .Values.functions.enabled) (or .Values.ingest.enabled .Values.knative.enabled .Values.deploy.namespaces) }}
{{- fail "functions.enabled: ingest, deploy and knative need it to be true" }}
{{- end }}
{{- if not (or .Values.forwarder.enabled .Values.knative.enabled .Values.ingest.enabled) }}
{{- fail "forwarder.enabled: nothing would feed the functions; enable the forwarder, knative or ingest" }}
{{- end }}
{{- if and .Values.singlePod .Values.operator.playbookImage }}
{{- fail "singlePod: playbooks need their own image, and must not hold the other functions' rights; set it to false" }}
{{- end }}
{{- if and .Values.singlePod (or (not .Values.functions.enabled) (gt (int .Values.functions.replicas) 1)) }}
{{- fail "singlePod: it runs the functions, once; leave functions.enabled and functions.replicas unset" }}
{{- end }}
{{- range $index, $receiver := .Values.notify }}
{{- if not $.Values.functions.enabled }}
{{- fail "notify: the functions send notifications, and this release runs none; set it where they run" }}
{{- else if eq (empty .to) (empty .secret) }}
{{- fail (printf "notify[%d]: give either to or secret" $index) }}
{{- else if and .to (eq (.format | default "") "slack") }}
{{- fail (printf "notify[%d].to: a Slack URL is a credential; put it under the key url of a Secret, and give secret in place of to" $index) }}
{{- else if and .to (not (regexMatch `^(https?://\S+|projects/[^/]+/topics/[^/]+)$` (trim .to))) }}
{{- fail (printf "notify[%d].to: must be an http(s) URL or a Pub/Sub topic (projects/PROJECT/topics/TOPIC)" $index) }}
{{- end }}
{{- end }}
{{- if and .Values.prometheus (not .Values.prometheus.url) }}
{{- fail "prometheus.url: say where Prometheus is, such as http://prometheus-operated.monitoring:9090" }}
{{- end }}
{{- $alerts := list }}
{{- range (first (.Files.Get "monitoring/rules.yaml" | fromYaml).groups).rules }}{{ $alerts = append $alerts .alert }}{{ end }}
{{- range .Values.monitoring.disabledRules }}
{{- if not (has . $alerts) }}
{{- fail (printf "monitoring.disabledRules: %s is not an alert; they are %s" . (join ", " $alerts)) }}
{{- end }}
{{- end }}

{{- $components := concat (.Files.Get "generated/names.yaml" | fromYaml).functions (list "forwarder" "all") }}
{{- range $name, $_ := .Values.componentResources }}
{{- if not (has $name $components) }}
{{- fail (printf "componentResources: %s is not a component; use one of %s" $name (join ", " $components)) }}
{{- end }}
{{- end }}
