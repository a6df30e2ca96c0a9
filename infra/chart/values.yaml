# The prefix of every object's name. Default: the release's name.
fullnameOverride: ''

# No image is published: build infra/Dockerfile and push it to a registry of yours.
image:
  repository: kube-ripple
  # Default: the chart's appVersion.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # They are upgraded with the release and kept when it is uninstalled. Those from `kube-ripple install` are left to it.
  install: true

# Whether Secrets are replicated, versioned and bound. If false, no role mentions them.
secrets: true

# More kinds to bind, as plural.group. They are added to the roles.
referrers: []

# Other keys of kube-ripple's config file, such as dryRun, namespaces or trustedSources.
config: {}

token:
  # A Secret with the key `token`, and for registries `ingestToken`. Default: a random token that survives upgrades.
  existingSecret: ''

# Runs everything in one pod, named `all`, with one ServiceAccount that holds every role. For small clusters.
singlePod: false

functions:
  # False installs the forwarder alone, for functions that run elsewhere.
  enabled: true
  replicas: 1

forwarder:
  enabled: true
  # A URL or a Pub/Sub topic with {function} in it. Default: this release's functions.
  deliverTo: ''

# Takes the API server's audit webhook and registries' push notifications.
ingest:
  enabled: false

# Binds workloads as they are written, and Pods as they are created. Without it, config that ships with its app is not
# shielded. It fails open.
admit:
  enabled: true
  # With two or more it gets a PodDisruptionBudget. 0: as functions.replicas. singlePod runs one.
  replicas: 2
  timeoutSeconds: 5
  # Besides kube-system and the release's own namespace.
  excludedNamespaces: []
  # Have cert-manager issue and renew the certificate. Default: one made at install, good for ten years.
  certManager: false
  # NetworkPolicy peers that may call it: the API server's addresses. Default: anyone.
  from: []

deploy:
  # Naming a namespace switches the function on and lets it write there. They must exist.
  namespaces: []
  # Kinds that it may write besides the usual ones, as plural.group.
  kinds: []
  # A Secret with the key `token`, for github/file artifacts.
  githubTokenSecret: ''

operator:
  # The text of a watches.yaml (--set-file). It switches requeue on.
  watches: ''
  # RBAC knows kinds only as plural.group: list the file's owners and extra dependents that way.
  owners: []
  dependents: []
  # An image with Ansible and your playbooks. It switches playbook on.
  playbookImage: ''
  # The kinds that the playbooks write, and subresources such as pods/exec, pods/log or statefulsets/scale.apps.
  manages: []

# Who is told of rollouts and problems. Each has `to`, a URL, or `secret`, a Secret whose key `url` holds one. Optionally
# `format` (cloudevents or slack) and `namespaces` (globs): [{secret: slack, format: slack, namespaces: ["shop-*"]}]
notify: []

# With a url, every rollout is also judged by your alerts. Optionally `headers`, `google`, `delay`, `clusterLabel`,
# `members`, and `tokenSecret`, a Secret whose key `token` holds a bearer token:
# {url: "http://prometheus-operated.monitoring:9090"}
prometheus: {}

# The hooks that a RolloutPolicy may name, each with `url`, and optionally `headers` and `tokenSecret`.
hooks: {}

# For the Prometheus Operator and Grafana's sidecar. Let Prometheus in with networkPolicy.from.
monitoring:
  serviceMonitor: false
  rules: false
  # Alerts of monitoring/rules.yaml to leave out, by name.
  disabledRules: []
  dashboard: false
  # Labels by which Prometheus and Grafana select these, such as {release: kube-prometheus-stack}.
  labels: {}

# Feed the functions from Knative ApiServerSources. Set forwarder.enabled to false with it.
knative:
  enabled: false
  # Knative takes no plural.group, so give each referrer, owner and extra dependent as {resource, apiVersion, kind}.
  kinds: []

# Without the forwarder, a CronJob asks for the sweeps.
sweepSchedule: '*/5 * * * *'

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may call, besides the release's own pods: Prometheus, a registry, a pipeline.
  from: []

# For each pod. componentResources replaces them for one function, the forwarder or `all`, by name.
resources:
  requests: { cpu: 20m, memory: 96Mi }
  limits: { memory: 512Mi }
componentResources:
  all:
    requests: { cpu: 50m, memory: 192Mi }
    limits: { memory: 1Gi }
  playbook:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }

# A ConfigMap with more CAs to trust, for registries, chat, Prometheus and hooks.
caBundle:
  configMap: ''
  key: ca.crt

# For the pods of the functions and the forwarder, such as HTTPS_PROXY and NO_PROXY.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# It names no user, since OpenShift chooses its own. The image has a numeric one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
podAnnotations: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
