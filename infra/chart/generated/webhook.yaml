# Written by `npm run generate`. Do not edit.
name: admit.kube-ripple.dev
admissionReviewVersions:
  - v1
failurePolicy: Ignore
timeoutSeconds: 5
sideEffects: NoneOnDryRun
matchConditions:
  - name: not-made-by-a-controller
    expression: "!(request.resource.resource in ['pods', 'jobs']) || !has(object.metadata.ownerReferences)"
rules:
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - apps
    apiVersions:
      - "*"
    resources:
      - deployments
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - apps
    apiVersions:
      - "*"
    resources:
      - statefulsets
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - apps
    apiVersions:
      - "*"
    resources:
      - daemonsets
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - batch
    apiVersions:
      - "*"
    resources:
      - cronjobs
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - argoproj.io
    apiVersions:
      - "*"
    resources:
      - rollouts
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - networking.k8s.io
    apiVersions:
      - "*"
    resources:
      - ingresses
    scope: Namespaced
  - operations:
      - CREATE
      - UPDATE
    apiGroups:
      - ""
    apiVersions:
      - "*"
    resources:
      - serviceaccounts
    scope: Namespaced
  - operations:
      - CREATE
    apiGroups:
      - batch
    apiVersions:
      - "*"
    resources:
      - jobs
    scope: Namespaced
  - operations:
      - CREATE
    apiGroups:
      - ""
    apiVersions:
      - "*"
    resources:
      - pods
    scope: Namespaced
