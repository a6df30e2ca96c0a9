{{- $name := include "ripple.name" . }}
{{- $components := include "ripple.components" . | fromJsonArray }}
{{- $tokenHolders := (.Files.Get "generated/names.yaml" | fromYaml).tokenHolders }}
{{- range empty .Values.singlePod | ternary $components (list "all") }}
{{- $runs := eq . "all" | ternary $components (list .) }}
{{- $functions := without $runs "forwarder" }}
{{- $forwards := has "forwarder" $runs }}
{{- $admits := has "admit" $runs }}
{{- $holdsToken := false }}
{{- range $runs }}{{ $holdsToken = or $holdsToken (has . $tokenHolders) }}{{ end }}
{{- $addresses := dict }}
{{- if or (eq . "all") (has . (include "ripple.notifiers" $ | fromJsonArray)) }}
{{- range $index, $receiver := $.Values.notify }}{{ with .secret }}{{ $_ := set $addresses (printf "RIPPLE_NOTIFY_%d" $index) . }}{{ end }}{{ end }}
{{- end }}
{{- $tokens := dict }}
{{- if has "rollout" $runs }}
{{- with $.Values.prometheus.tokenSecret }}{{ $_ := set $tokens "prometheus" . }}{{ end }}
{{- range $hook, $_ := $.Values.hooks }}{{ with .tokenSecret }}{{ $_ := set $tokens (printf "hook-%s" $hook) . }}{{ end }}{{ end }}
{{- end }}
{{- $ca := $.Values.caBundle }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "ripple.metadata" (list $ .) }}
  annotations:
    # We must never be the cause of our own rollout.
    kube-ripple.dev/bind: "off"
spec:
  # A second forwarder would only send everything twice. Each start begins with a sweep.
  replicas: {{ if $forwards }}1{{ else if $admits }}{{ include "ripple.admitReplicas" $ }}{{ else }}{{ $.Values.functions.replicas }}{{ end }}
  selector:
    matchLabels:
      {{- include "ripple.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ . }}
  template:
    metadata:
      labels:
        {{- include "ripple.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ . }}
      annotations:
        checksum/config: {{ include (print $.Template.BasePath "/config.yaml") $ | sha256sum }}
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}-{{ . }}
      {{- include "ripple.podSettings" $ | nindent 6 }}
      containers:
        - name: {{ . }}
          image: {{ eq . "playbook" | ternary $.Values.operator.playbookImage (include "ripple.image" $) | quote }}
          {{- include "ripple.containerSettings" $ | nindent 10 }}
          args:
            {{- if not $functions }}
            - forward
            {{- else }}
            - run
            - --functions={{ join "," $functions }}
            {{- if not $forwards }}
            - --no-forward
            {{- end }}
            {{- end }}
            - --config=/etc/kube-ripple/config.yaml
            - --host=0.0.0.0
            - --port=8080
            {{- if $admits }}
            - --admit
            - --admit-port=8443
            - --admit-cert-dir=/etc/kube-ripple-tls
            {{- end }}
          {{- if or $holdsToken $addresses $ca.configMap $.Values.extraEnv }}
          env:
          {{- end }}
          {{- if $ca.configMap }}
            - { name: NODE_EXTRA_CA_CERTS, value: /etc/kube-ripple-ca/ca.crt }
          {{- end }}
          {{- range $.Values.extraEnv }}
            - {{ toJson . }}
          {{- end }}
          {{- range $variable, $secret := $addresses }}
            - name: {{ $variable }}
              valueFrom:
                secretKeyRef: { name: {{ quote $secret }}, key: url }
          {{- end }}
          {{- if $holdsToken }}
            - name: RIPPLE_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "ripple.tokenSecret" $ | quote }}, key: token }
            {{- if has "ingest" $runs }}
            - name: RIPPLE_INGEST_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ include "ripple.tokenSecret" $ | quote }}, key: ingestToken, optional: true }
            {{- end }}
            {{- if and (has "deploy" $runs) $.Values.deploy.githubTokenSecret }}
            - name: RIPPLE_GITHUB_TOKEN
              valueFrom:
                secretKeyRef: { name: {{ quote $.Values.deploy.githubTokenSecret }}, key: token }
            {{- end }}
            {{- if has "playbook" $runs }}
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: POD_NAMESPACE, valueFrom: { fieldRef: { fieldPath: metadata.namespace } } }
            {{- end }}
          {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            {{- if $admits }}
            - { name: https, containerPort: 8443 }
            {{- end }}
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          {{- if $admits }}
          readinessProbe: { tcpSocket: { port: https }, timeoutSeconds: 5 }
          # The API server goes on calling for a moment, and a call that fails lets a workload through unbound.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          {{- else }}
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          {{- end }}
          resources: {{ get $.Values.componentResources . | default $.Values.resources | toJson }}
          volumeMounts:
            - { name: config, mountPath: /etc/kube-ripple, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            {{- if $ca.configMap }}
            - { name: ca, mountPath: /etc/kube-ripple-ca, readOnly: true }
            {{- end }}
            {{- range $volume, $_ := $tokens }}
            - { name: {{ $volume }}, mountPath: /etc/kube-ripple-tokens/{{ $volume }}, readOnly: true }
            {{- end }}
            {{- range $.Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
            {{- if $admits }}
            - { name: tls, mountPath: /etc/kube-ripple-tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: config, configMap: { name: {{ $name }}-config } }
        - { name: tmp, emptyDir: { sizeLimit: 1Gi } }
        {{- if $ca.configMap }}
        - { name: ca, configMap: { name: {{ quote $ca.configMap }}, items: [{ key: {{ quote $ca.key }}, path: ca.crt }] } }
        {{- end }}
        {{- range $volume, $secret := $tokens }}
        # Optional, so that a missing token stops checks and never a rollback.
        - { name: {{ $volume }}, secret: { secretName: {{ quote $secret }}, optional: true } }
        {{- end }}
        {{- range $.Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        {{- if $admits }}
        # With the keys named, the pod waits until they are there.
        - name: tls
          secret:
            secretName: {{ include "ripple.tlsSecret" $ }}
            items: [{ key: tls.crt, path: tls.crt }, { key: tls.key, path: tls.key }]
        {{- end }}
{{- end }}
