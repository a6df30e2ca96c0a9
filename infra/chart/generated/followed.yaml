# Written by `npm run generate`. Do not edit.
replicate:
  - {"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap"}
  - {"resource":"secrets","apiVersion":"v1","kind":"Secret"}
  - {"resource":"artifacts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"Artifact"}
  - {"resource":"replicatedconfigmaps.repl.k8s.isenberg.us","apiVersion":"repl.k8s.isenberg.us/v1","kind":"ReplicatedConfigMap"}
  - {"resource":"stagedrollouts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"StagedRollout"}
  - {"resource":"namespaces","apiVersion":"v1","kind":"Namespace"}
version:
  - {"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap"}
  - {"resource":"secrets","apiVersion":"v1","kind":"Secret"}
  - {"resource":"replicatedconfigmaps.repl.k8s.isenberg.us","apiVersion":"repl.k8s.isenberg.us/v1","kind":"ReplicatedConfigMap"}
  - {"resource":"namespaces","apiVersion":"v1","kind":"Namespace"}
rollout:
  - {"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap"}
  - {"resource":"secrets","apiVersion":"v1","kind":"Secret"}
  - {"resource":"replicatedconfigmaps.repl.k8s.isenberg.us","apiVersion":"repl.k8s.isenberg.us/v1","kind":"ReplicatedConfigMap"}
  - {"resource":"artifacts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"Artifact"}
  - {"resource":"stagedrollouts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"StagedRollout"}
  - {"resource":"rolloutpolicies.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"RolloutPolicy"}
  - {"resource":"namespaces","apiVersion":"v1","kind":"Namespace"}
bind:
  - {"resource":"artifacts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"Artifact"}
  - {"resource":"namespaces","apiVersion":"v1","kind":"Namespace"}
  - {"resource":"deployments.apps","apiVersion":"apps/v1","kind":"Deployment"}
  - {"resource":"statefulsets.apps","apiVersion":"apps/v1","kind":"StatefulSet"}
  - {"resource":"daemonsets.apps","apiVersion":"apps/v1","kind":"DaemonSet"}
  - {"resource":"cronjobs.batch","apiVersion":"batch/v1","kind":"CronJob"}
  - {"resource":"rollouts.argoproj.io","apiVersion":"argoproj.io/v1alpha1","kind":"Rollout"}
  - {"resource":"ingresses.networking.k8s.io","apiVersion":"networking.k8s.io/v1","kind":"Ingress"}
  - {"resource":"serviceaccounts","apiVersion":"v1","kind":"ServiceAccount"}
  - {"resource":"$referrers","apiVersion":"","kind":""}
  - {"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap"}
  - {"resource":"secrets","apiVersion":"v1","kind":"Secret"}
  - {"resource":"stagedrollouts.kube-ripple.dev","apiVersion":"kube-ripple.dev/v1","kind":"StagedRollout"}
requeue:
  - {"resource":"$owners","apiVersion":"","kind":""}
  - {"resource":"deployments.apps","apiVersion":"apps/v1","kind":"Deployment"}
  - {"resource":"statefulsets.apps","apiVersion":"apps/v1","kind":"StatefulSet"}
  - {"resource":"daemonsets.apps","apiVersion":"apps/v1","kind":"DaemonSet"}
  - {"resource":"replicasets.apps","apiVersion":"apps/v1","kind":"ReplicaSet"}
  - {"resource":"jobs.batch","apiVersion":"batch/v1","kind":"Job"}
  - {"resource":"cronjobs.batch","apiVersion":"batch/v1","kind":"CronJob"}
  - {"resource":"pods","apiVersion":"v1","kind":"Pod"}
  - {"resource":"services","apiVersion":"v1","kind":"Service"}
  - {"resource":"configmaps","apiVersion":"v1","kind":"ConfigMap"}
  - {"resource":"secrets","apiVersion":"v1","kind":"Secret"}
  - {"resource":"serviceaccounts","apiVersion":"v1","kind":"ServiceAccount"}
  - {"resource":"ingresses.networking.k8s.io","apiVersion":"networking.k8s.io/v1","kind":"Ingress"}
  - {"resource":"persistentvolumeclaims","apiVersion":"v1","kind":"PersistentVolumeClaim"}
  - {"resource":"networkpolicies.networking.k8s.io","apiVersion":"networking.k8s.io/v1","kind":"NetworkPolicy"}
  - {"resource":"horizontalpodautoscalers.autoscaling","apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler"}
  - {"resource":"poddisruptionbudgets.policy","apiVersion":"policy/v1","kind":"PodDisruptionBudget"}
  - {"resource":"roles.rbac.authorization.k8s.io","apiVersion":"rbac.authorization.k8s.io/v1","kind":"Role"}
  - {"resource":"rolebindings.rbac.authorization.k8s.io","apiVersion":"rbac.authorization.k8s.io/v1","kind":"RoleBinding"}
  - {"resource":"clusterroles.rbac.authorization.k8s.io","apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole"}
  - {"resource":"clusterrolebindings.rbac.authorization.k8s.io","apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRoleBinding"}
  - {"resource":"namespaces","apiVersion":"v1","kind":"Namespace"}
  - {"resource":"$dependents","apiVersion":"","kind":""}
deploy: []
admit: []
ingest: []
playbook: []
