locals {
  managed_prometheus = "https://monitoring.googleapis.com/v1/projects/${var.project_id}/location/global/prometheus"
  prometheus_url     = var.prometheus == null ? "" : coalesce(var.prometheus.url, local.managed_prometheus)
  # Our Google identity goes to Google alone.
  asks_google = startswith(local.prometheus_url, "https://monitoring.googleapis.com/")

  token_secrets = { for name, secret in merge(
    { prometheus = try(var.prometheus.token_secret, null) },
    { for name, hook in var.hooks : "hook-${name}" => hook.token_secret },
  ) : name => secret if secret != null }
  token_files = { for name in keys(local.token_secrets) : name => { tokenFile = "/secrets/${name}/value" } }

  check_settings = {
    prometheus = var.prometheus == null ? null : jsonencode(merge(
      { url = local.prometheus_url, headers = var.prometheus.headers, delay = var.prometheus.delay, google = local.asks_google },
      { clusterLabel = var.prometheus.cluster_label, members = var.prometheus.members },
      lookup(local.token_files, "prometheus", {}),
    ))
    hooks = length(var.hooks) == 0 ? null : jsonencode({
      for name, hook in var.hooks : name => merge({ url = hook.url, headers = hook.headers }, lookup(local.token_files, "hook-${name}", {}))
    })
  }

  # By function, the secret behind each folder under /secrets. They are files, so that a new version needs no deployment.
  mounted_secrets = { for name in local.functions : name => merge(
    { for secret in compact([var.ca_bundle_secret]) : "ca" => secret },
    { for folder, secret in local.token_secrets : folder => secret if name == "rollout" },
  ) }
}

resource "google_secret_manager_secret_iam_member" "mounted" {
  for_each = merge([for name, secrets in local.mounted_secrets : { for secret in distinct(values(secrets)) : "${name} reads ${secret}" => [name, secret] }]...)

  project   = var.project_id
  secret_id = each.value[1]
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.function[each.value[0]].member
}

resource "google_project_iam_member" "read_metrics" {
  count = local.asks_google ? 1 : 0

  project = split("/", local.prometheus_url)[5]
  role    = "roles/monitoring.viewer"
  member  = google_service_account.function["rollout"].member
}
