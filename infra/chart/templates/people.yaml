{{- /* Roles for viewers, tenants and approvers, and the policy that keeps each to its part. That needs Kubernetes 1.30. */}}
{{- $hasPolicies := semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}
{{- $text := regexReplaceAll `(?m)((name|policyName): )kube-ripple-` (.Files.Get "generated/roles.yaml") (printf "${1}%s-" (include "ripple.name" .)) }}
{{- range ($text | fromYaml).items }}
{{- if or $hasPolicies (eq .kind "ClusterRole") }}
{{- $_ := set .metadata "labels" (include "ripple.labels" $ | fromYaml) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
