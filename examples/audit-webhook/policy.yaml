# For kube-apiserver's --audit-policy-file. Metadata is enough: no object, and so no Secret, is sent.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  # Frequent, and never a reason to act.
  - level: None
    resources:
      - { group: '', resources: [events, nodes/status] }
      - { group: events.k8s.io }
      - { group: coordination.k8s.io }
      - { group: authentication.k8s.io }
      - { group: authorization.k8s.io }
  # kube-ripple's own writes must stay in: one function's write is the next one's event.
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
