{{- /* Not in crds/, which Helm never upgrades. Helm refuses one that `kube-ripple install` or another release has made. */}}
{{- if .Values.crds.install }}
{{- range (.Files.Get "generated/crds.yaml" | fromYaml).items }}
{{- $live := lookup .apiVersion .kind "" .metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $owner := list (get $marks "meta.helm.sh/release-namespace") (get $marks "meta.helm.sh/release-name") | join "/" }}
{{- if or (not $live) (eq $owner (printf "%s/%s" $.Release.Namespace $.Release.Name)) }}
---
{{ merge . (dict "metadata" (dict "annotations" (dict  "argocd.argoproj.io/sync-options" "Delete=false"))) | toYaml }}
{{- else if not (deepEqual (pick $marks "kube-ripple.dev/spec-digest" "helm.sh/resource-policy") .metadata.annotations) }}
{{- fail (printf "the CRD %s is of another version, and not this release's to upgrade; run `kube-ripple install` of version %s first, or set crds.install=false" .metadata.name $.Chart.AppVersion) }}
{{- end }}
{{- end }}
{{- end }}
