# Prometheus's own format. The chart puts the labels of its release in place of job="kube-ripple".
groups:
  - name: kube-ripple
    rules:
      # Pauses are on purpose, and the targets of a stopped rollout are left to its own alert.
      - alert: KubeRippleObjectsBlocked
        expr: |
          max by (function, kind, reason) (
            kube_ripple_objects{job="kube-ripple", state="blocked", reason!~"Paused|Waiting|RolledBack|RolloutHalted"}
          ) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} blocked: {{ $labels.reason }}'
          description: They do not get changes until somebody acts. kube-ripple status -A names them, and the fix.
      # A staged rollout or a restore may rightly take hours.
      - alert: KubeRippleObjectsBehind
        expr: |
          max by (function, reason) (
            kube_ripple_oldest_behind_seconds{job="kube-ripple", reason!~"Waiting|AwaitingAdmission|Restoring|Staged"}
          ) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'An object has been behind for {{ $value | humanizeDuration }}: {{ $labels.reason }}'
          description: A change that should arrive by itself has not. kube-ripple status -A says what it waits for.
      - alert: KubeRippleRolloutHalted
        expr: max(kube_ripple_rollouts{job="kube-ripple", phase="Halted"}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'Halted rollouts: {{ $value }}'
          description: Their first targets may still run the bad change. kubectl get stagedrollouts -A -o wide says why.
      - alert: KubeRippleRolledBack
        expr: max by (kind) (kube_ripple_objects{job="kube-ripple", function="rollout", reason="RolledBack"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} rolled back'
          description: The source still holds the change that failed. kubectl get stagedrollouts -A -o wide says why.
      - alert: KubeRippleNotificationsPending
        expr: max by (receiver) (kube_ripple_notifications_pending{job="kube-ripple"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.receiver }} takes no notifications'
          description: They are kept for a day. The log has its answer.
      # The forwarder counts the first. Under Knative there is only the second.
      - alert: KubeRippleFunctionFailing
        expr: |
          sum by (function) (increase(kube_ripple_delivery_failures_total{job="kube-ripple"}[10m])) > 0
          or sum by (function) (increase(kube_ripple_invocations_total{job="kube-ripple", code="500"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Events or sweeps of {{ $labels.function }} keep failing
          description: Its log says why. Most often the API server is out of reach, or RBAC lacks a kind.
      - alert: KubeRippleWatchDown
        expr: min by (resource) (kube_ripple_watch_up{job="kube-ripple"}) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Changes to {{ $labels.resource }} go unseen
          description: Only sweeps find them. The forwarder's /readyz says why.
      - alert: KubeRippleDown
        expr: up{job="kube-ripple"} == 0 or absent(up{job="kube-ripple"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: kube-ripple cannot be scraped, so its other alerts are blind
          description: If its pods are running, let Prometheus in with the value networkPolicy.from.
