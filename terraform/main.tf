locals {
  names = yamldecode(file("${path.module}/generated/names.yaml"))

  kind_pattern       = "^[a-z0-9]+(\\.[a-z0-9][a-z0-9-]*)*$"
  region_pattern     = "^[a-z]+-[a-z]+[0-9]+$"
  topic_pattern      = "^projects/[^/]+/topics/[^/]+$"
  repository_pattern = "^(?P<location>[a-z0-9-]+)-docker\\.pkg\\.dev/(?P<project>[a-z0-9-]+)/(?P<repository>[a-z0-9._-]+)$"
  namespace_pattern  = "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"

  # Controllers take cluster changes and sweeps. All but playbook are Cloud Run functions.
  controllers = toset(concat(local.names.controllers, [for name in local.names.operatorControllers : name if var.operator != null]))
  functions   = setunion(local.controllers, var.deploy == null ? [] : ["deploy"])
  playbook    = toset(try(var.operator.playbook_image, null) == null ? [] : ["playbook"])
  receivers   = setunion(local.functions, local.playbook)
  accounts    = setunion(local.receivers, local.admit)

  # What the placeholders in generated/ stand for.
  kinds = {
    "$referrers"  = var.referrers
    "$owners"     = try(var.operator.owners, [])
    "$dependents" = try(var.operator.dependents, [])
    "$managed"    = try(var.operator.manages, [])
    "$deployed"   = try(var.deploy.kinds, [])
  }

  apis = concat(
    ["artifactregistry", "cloudbuild", "cloudfunctions", "cloudscheduler", "container", "eventarc", "iam"],
    ["logging", "monitoring", "pubsub", "run", "storage"],
    local.github_token_secret == null && length(local.notify_secrets) + length(local.mounted_secrets.rollout) == 0 ? [] : ["secretmanager"],
    var.timers == null ? [] : ["cloudtasks"],
    anytrue(values(local.uses_gateway)) ? ["connectgateway"] : [],
  )

  # Only the DNS endpoint has a public certificate.
  dns_endpoint     = try(data.google_container_cluster.this.control_plane_endpoints_config[0].dns_endpoint_config[0], null)
  cluster_endpoint = var.cluster.endpoint == "dns" ? try(local.dns_endpoint.endpoint, "") : data.google_container_cluster.this.endpoint
  cluster_ca       = var.cluster.endpoint == "dns" ? "" : data.google_container_cluster.this.master_auth[0].cluster_ca_certificate

  # GKE knows an account by its number if the token lacks the e-mail scope.
  users = { for name in local.accounts : name => [
    google_service_account.function[name].email,
    google_service_account.function[name].unique_id,
  ] }

  # With these, the kube-ripple command reaches the cluster as whoever runs Terraform.
  command_environment = { for name, value in local.environment.replicate : name => value if contains([
    "GOOGLE_CLOUD_PROJECT", "RIPPLE_CLUSTER_ENDPOINT", "RIPPLE_CLUSTER_CA", "RIPPLE_MANAGED_BY", "RIPPLE_NAMESPACES", "RIPPLE_STATE_NAMESPACE",
  ], name) }
}

data "google_project" "this" {
  project_id = var.project_id
}

data "google_container_cluster" "this" {
  project  = var.project_id
  name     = var.cluster.name
  location = var.cluster.location

  lifecycle {
    postcondition {
      condition     = var.cluster.endpoint != "dns" || try(self.control_plane_endpoints_config[0].dns_endpoint_config[0].allow_external_traffic, false)
      error_message = "The cluster's DNS endpoint takes no traffic. Set dns_endpoint_config.allow_external_traffic on the cluster, or set cluster.endpoint = \"ip\"."
    }

    postcondition {
      condition     = var.feed != "forwarder" || try(self.workload_identity_config[0].workload_pool != "", false)
      error_message = "The forwarder publishes with Workload Identity Federation, which this cluster lacks. Enable it, or set feed = \"audit_log\"."
    }
  }
}

resource "google_project_service" "this" {
  for_each = toset(var.enable_apis ? local.apis : [])

  project            = var.project_id
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

# Google makes service agents, and spreads grants, after it has answered. A build or a trigger that comes sooner fails.
resource "time_sleep" "propagation" {
  create_duration = var.propagation_wait

  # Waits again only when there is something new to wait for.
  triggers = {
    apis = join(",", [for api in google_project_service.this : api.id])
    grants = join(",", [for grant in concat(
      [google_project_iam_member.build_logs, google_project_iam_member.build_source],
      values(google_project_iam_member.bucket_events),
      values(google_secret_manager_secret_iam_member.notify),
      values(google_secret_manager_secret_iam_member.mounted),
    ) : grant.id])
  }

  depends_on = [
    google_pubsub_topic.this,
    google_artifact_registry_repository_iam_member.build,
    google_secret_manager_secret_iam_member.github_token,
  ]
}

module "cluster" {
  source = "./modules/cluster"

  name              = var.name
  secrets           = var.secrets
  kinds             = local.kinds
  state_namespace   = local.state_namespace
  notifies          = length(var.notify) > 0
  deploy_namespaces = try(var.deploy.namespaces, [])
  users             = local.users

  crds = var.install_crds ? { endpoint = local.cluster_endpoint, ca = local.cluster_ca, project = var.project_id, revision = local.source_hash } : null
}

# Only once the old functions are gone: they would take state that has left for none.
resource "terraform_data" "state" {
  count = var.install_crds ? 1 : 0

  triggers_replace = [local.cluster_endpoint, local.state_namespace]

  provisioner "local-exec" {
    interpreter = ["node", abspath("${path.module}/../dist/cli.js")]
    command     = "move-state"
    environment = local.command_environment
  }

  depends_on = [google_cloudfunctions2_function.this, google_cloud_run_v2_service.playbook]
}
