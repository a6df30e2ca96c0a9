{{- if include "ripple.admits" . }}
{{- $name := printf "%s-admit" (include "ripple.name" .) }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $tls := dict }}
{{- if .Values.admit.certManager }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "ripple.metadata" (list . "admit") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "ripple.metadata" (list . "admit") }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ $host }}]
  duration: 87600h
  issuerRef: { name: {{ $name }} }
{{- else if not (include "ripple.onlyRendered" .) }}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name)).data }}
{{- if not $tls }}
{{- $ca := genCA "kube-ripple" 3650 }}
{{- $certificate := genSignedCert $name nil (list $host) 3650 $ca }}
{{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
{{ include "ripple.metadata" (list . "admit-tls") }}
type: kubernetes.io/tls
data: {{ toJson $tls }}
{{- end }}
{{- if gt (include "ripple.admitReplicas" . | int) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "ripple.metadata" (list . "admit") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ripple.selector" . | nindent 6 }}
      app.kubernetes.io/component: admit
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "ripple.labels" . | nindent 4 }}
  {{- if .Values.admit.certManager }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  {{- range $index, $webhook := (.Files.Get "generated/webhooks.yaml" | fromYaml).webhooks }}
  - {{ omit $webhook "rules" "timeoutSeconds" "namespaceSelector" | toYaml | indent 4 | trim }}
    timeoutSeconds: {{ $.Values.admit.timeoutSeconds }}
    clientConfig:
      service: { name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}, path: /admit }
      {{- with get $tls "ca.crt" }}
      caBundle: {{ . }}
      {{- end }}
    namespaceSelector:
      {{- with $webhook.namespaceSelector }}{{ toYaml . | nindent 6 }}{{ end }}
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list "kube-system" $.Release.Namespace) $.Values.admit.excludedNamespaces | uniq | toJson }}
    rules:
      {{- range $webhook.rules }}
      - {{ toJson . }}
      {{- end }}
      {{- range eq $index 0 | ternary $.Values.referrers list }}
      {{- $parts := splitList "." . }}
      - apiGroups: [{{ rest $parts | join "." | quote }}]
        apiVersions: ["*"]
        resources: [{{ first $parts | quote }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      {{- end }}
  {{- end }}
{{- end }}
