# The API server presents no Google identity, so Cloud IAM cannot check it. The function is reachable, and answers only
# at a path that holds a random key. That key opens nothing else: admit returns no config value, and takes no command.

variable "admit" {
  description = <<-TEXT
    The admission webhook, which shields config that ships with its app. min_instances are kept warm, since the API server
    waits for it, and 5 s at most. Null: none, for an organization whose policy forbids public services.
  TEXT
  type = object({
    min_instances       = optional(number, 1)
    excluded_namespaces = optional(list(string), [])
  })
  default = {}

  validation {
    condition     = alltrue([for name in try(var.admit.excluded_namespaces, []) : can(regex(local.namespace_pattern, name))])
    error_message = "admit.excluded_namespaces must be names of namespaces, without globs."
  }
}

locals {
  admit     = toset(var.admit == null ? [] : ["admit"])
  admit_key = one(terraform_data.admit_key[*].id)
}

resource "terraform_data" "admit_key" {
  count = length(local.admit)
}

resource "google_cloudfunctions2_function" "admit" {
  for_each = local.admit

  project     = var.project_id
  location    = var.region
  name        = "${var.name}-admit"
  description = "kube-ripple's admission webhook for the cluster ${var.cluster.name}"
  labels      = var.labels

  build_config {
    runtime           = "nodejs24"
    entry_point       = "admit"
    service_account   = google_service_account.build.name
    docker_repository = google_artifact_registry_repository.images.id

    source {
      storage_source {
        bucket = google_storage_bucket.source.name
        object = google_storage_bucket_object.source.name
      }
    }
  }

  service_config {
    service_account_email = google_service_account.function["admit"].email
    environment_variables = merge(local.environment["admit"], { (local.names.variables.admitKey) = local.admit_key })
    ingress_settings      = "ALLOW_ALL"
    timeout_seconds       = 30

    min_instance_count               = var.admit.min_instances
    max_instance_count               = max(var.scaling.max_instances, var.admit.min_instances)
    max_instance_request_concurrency = 250
    available_memory                 = var.scaling.memory
    available_cpu                    = "1"

    vpc_connector                 = var.cluster.vpc_connector
    vpc_connector_egress_settings = var.cluster.vpc_connector == null ? null : "PRIVATE_RANGES_ONLY"
  }

  depends_on = [module.cluster, time_sleep.propagation]
}

resource "google_cloud_run_v2_service_iam_member" "admit" {
  for_each = google_cloudfunctions2_function.admit

  project  = var.project_id
  location = var.region
  name     = each.value.name
  role     = "roles/run.invoker"
  member   = "allUsers"
}

module "webhook" {
  source = "./modules/webhook"
  count  = length(local.admit)

  name                = "${var.name}-admit"
  url                 = sensitive("${google_cloudfunctions2_function.admit["admit"].service_config[0].uri}/${local.admit_key}")
  referrers           = var.referrers
  excluded_namespaces = var.admit.excluded_namespaces

  depends_on = [google_cloud_run_v2_service_iam_member.admit]
}
