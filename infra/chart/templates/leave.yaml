{{- /* Stops a helm uninstall that would freeze workloads, or give new Pods a value that admit keeps from them. */}}
{{- if and .Values.functions.enabled (not (include "ripple.onlyRendered" .)) }}
{{- $name := include "ripple.name" . }}
apiVersion: batch/v1
kind: Job
{{ include "ripple.metadata" (list . "leave") }}
  annotations:
    kube-ripple.dev/bind: "off"
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        {{- include "ripple.labels" . | nindent 8 }}
        app.kubernetes.io/component: leave
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}-{{ include "ripple.podOf" (list . "bind") }}
      {{- include "ripple.podSettings" . | nindent 6 }}
      containers:
        - name: leave
          image: {{ include "ripple.image" . | quote }}
          {{- include "ripple.containerSettings" . | nindent 10 }}
          resources: {{ get .Values.componentResources "bind" | default .Values.resources | toJson }}
          args: [uninstall, --check, --config=/etc/kube-ripple/config.yaml]
          volumeMounts: [{ name: config, mountPath: /etc/kube-ripple, readOnly: true }]
      volumes: [{ name: config, configMap: { name: {{ $name }}-config } }]
{{- end }}
