{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "ripple.metadata" (list . "callers") }}
spec:
  podSelector:
    matchLabels: {{- include "ripple.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8080 }]
      from:
        - podSelector:
            matchLabels: {{- include "ripple.selector" . | nindent 14 }}
        {{- if .Values.knative.enabled }}
        - podSelector:
            matchLabels: { eventing.knative.dev/source: apiserver-source-controller }
        {{- end }}
        {{- range .Values.networkPolicy.from }}
        - {{ toJson . }}
        {{- end }}
    {{- if include "ripple.admits" . }}
    - ports: [{ port: 8443 }]
      {{- /* No selector can name the API server, so without addresses this is open to all. */}}
      {{- with .Values.admit.from }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
