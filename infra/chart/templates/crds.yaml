{{- /* Not in crds/, which Helm never upgrades. */}}
{{- if .Values.crds.install }}
{{- range (.Files.Get "generated/crds.yaml" | fromYaml).items }}
---
{{ merge . (dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false"))) | toYaml }}
{{- end }}
{{- end }}
