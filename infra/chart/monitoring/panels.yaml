# The dashboard's graphs, two to a row. A query is a legend and an expression; job="kube-ripple" is as in rules.yaml.
- title: Objects by state
  queries:
    '{{state}}': sum by (state) (max by (function, kind, state, reason) (kube_ripple_objects{job="kube-ripple"}))
- title: Blocked
  queries:
    '{{kind}}: {{reason}}': max by (function, kind, reason) (kube_ripple_objects{job="kube-ripple", state="blocked"})
- title: Oldest that is behind
  unit: s
  queries:
    '{{function}}: {{reason}}': max by (function, reason) (kube_ripple_oldest_behind_seconds{job="kube-ripple"})
- title: Rollouts by phase
  queries:
    '{{phase}}': max by (phase) (kube_ripple_rollouts{job="kube-ripple"})
- title: From edit to healthy, over the last hour
  unit: s
  queries:
    '{{of}}, median': histogram_quantile(0.5, sum by (of, le) (rate(kube_ripple_edit_to_healthy_seconds_bucket{job="kube-ripple"}[1h])))
    '{{of}}, 95%': histogram_quantile(0.95, sum by (of, le) (rate(kube_ripple_edit_to_healthy_seconds_bucket{job="kube-ripple"}[1h])))
- title: Waiting for delivery
  queries:
    'changes for {{function}}': max by (function) (kube_ripple_queue_length{job="kube-ripple"})
    'notifications for {{receiver}}': sum by (receiver) (kube_ripple_notifications_pending{job="kube-ripple"})
- title: Answers of the functions
  unit: reqps
  queries:
    '{{function}} {{code}}': sum by (function, code) (rate(kube_ripple_invocations_total{job="kube-ripple"}[5m]))
- title: Since the last sweep
  unit: s
  queries:
    '{{function}}': time() - max by (function) (kube_ripple_last_sweep_timestamp_seconds{job="kube-ripple"} > 0)
