locals {
  # The platform ends an invocation at 540 s. Ours gives up first, and says what is left.
  timeout_seconds = 540
  deadline        = "8m"

  watches             = try(yamldecode(trimprefix(var.operator.watches, "\ufeff")), [])
  github_token_secret = try(var.deploy.github_token_secret, null)

  # Credentials would land in the state file; the rest must agree with IAM, RBAC or the sinks.
  reserved_settings = [
    "token", "githubToken", "trustPlatform", "clusterEndpoint", "clusterCa", "deliverTo", "deadline",
    "secrets", "referrers", "watches", "watchesText", "deployNamespaces",
    "timerQueue", "timerUrl", "timerAccount", "ingestToken", "admitKey", "notify", "managedBy", "listenOn",
    "prometheus", "hooks",
  ]
  free_settings = sort(setsubtract(keys(local.names.variables), local.reserved_settings))

  state_namespace = coalesce(try(var.settings.stateNamespace, null), "kube-ripple")
  managed_by      = "terraform.${var.project_id}.${var.name}"

  common_settings = merge({ clusterName = var.cluster.name, judgeByAlerts = var.prometheus == null ? null : true }, var.settings, {
    stateNamespace = local.state_namespace
    managedBy      = local.managed_by
    secrets        = var.secrets
    referrers      = var.referrers
    deliverTo      = "projects/${var.project_id}/topics/${var.name}-{function}"
  })

  platform_settings = {
    clusterEndpoint = local.cluster_endpoint
    clusterCa       = local.cluster_ca
    deadline        = local.deadline
    # Only the trigger's account may invoke a function.
    trustPlatform = true
  }

  operator_settings = {
    watchesText = try(var.operator.watches, null)
  }

  own_settings = {
    bind     = local.registry_settings
    rollout  = local.check_settings
    requeue  = local.operator_settings
    playbook = local.operator_settings
    deploy = {
      deployNamespaces = try(var.deploy.namespaces, [])
      deployBuckets    = distinct(concat(tolist(local.deploy_bucket), try(tolist(var.settings.deployBuckets), regexall("[^,\\s]+", var.settings.deployBuckets), [])))
    }
  }

  environment = { for name in local.accounts : name => merge(
    # Knowing the project spares Google's auth library a search for it at each cold start.
    { GOOGLE_CLOUD_PROJECT = var.project_id },
    can(local.mounted_secrets[name].ca) ? { NODE_EXTRA_CA_CERTS = "/secrets/ca/value" } : {},
    {
      for key, value in merge(local.common_settings, local.platform_settings, { for key, value in local.notify_settings : key => value if name != "admit" }, try(local.own_settings[name], {}), lookup(local.timer_settings, name, {})) :
      local.names.variables[key] => try(tostring(value), jsonencode(value)) if value != null && value != ""
    },
  ) }
}
