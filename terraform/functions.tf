resource "google_service_account" "function" {
  for_each = local.accounts

  project      = var.project_id
  account_id   = "${var.name}-${each.key}"
  display_name = "kube-ripple: ${each.key}"

  depends_on = [google_project_service.this]
}

# Lets an account reach the API server and grants nothing inside it: that is left to RBAC.
resource "google_project_iam_member" "connect" {
  for_each = local.accounts

  project = var.project_id
  role    = "roles/container.clusterViewer"
  member  = google_service_account.function[each.key].member
}

resource "google_cloudfunctions2_function" "this" {
  for_each = local.functions

  project     = var.project_id
  location    = var.region
  name        = "${var.name}-${each.key}"
  description = "kube-ripple's ${each.key} function for the cluster ${var.cluster.name}"
  labels      = var.labels

  build_config {
    runtime           = "nodejs24"
    entry_point       = each.key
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
    service_account_email = google_service_account.function[each.key].email
    environment_variables = local.environment[each.key]
    ingress_settings      = "ALLOW_INTERNAL_ONLY"
    timeout_seconds       = local.timeout_seconds

    min_instance_count               = 0
    max_instance_count               = var.scaling.max_instances
    max_instance_request_concurrency = var.scaling.concurrency
    available_memory                 = var.scaling.memory
    # More than one request at a time needs a whole CPU.
    available_cpu = "1"

    vpc_connector                 = var.cluster.vpc_connector
    vpc_connector_egress_settings = var.cluster.vpc_connector == null ? null : "PRIVATE_RANGES_ONLY"

    dynamic "secret_volumes" {
      for_each = local.mounted_secrets[each.key]

      content {
        mount_path = "/secrets/${secret_volumes.key}"
        project_id = data.google_project.this.number
        secret     = secret_volumes.value

        versions {
          version = "latest"
          path    = "value"
        }
      }
    }

    dynamic "secret_environment_variables" {
      for_each = merge(local.notify_secrets, {
        for secret in compact([local.github_token_secret]) : local.names.variables.githubToken => secret if each.key == "deploy"
      })

      content {
        key        = secret_environment_variables.key
        project_id = data.google_project.this.number
        secret     = secret_environment_variables.value
        version    = "latest"
      }
    }
  }

  # A function has one trigger. Where a bucket takes it, a push subscription serves the topic.
  dynamic "event_trigger" {
    for_each = each.key == "deploy" && length(local.deploy_bucket) > 0 ? [] : [google_pubsub_topic.this[each.key].id]

    content {
      event_type            = "google.cloud.pubsub.topic.v1.messagePublished"
      pubsub_topic          = event_trigger.value
      trigger_region        = var.region
      retry_policy          = "RETRY_POLICY_RETRY"
      service_account_email = google_service_account.trigger.email
    }
  }

  dynamic "event_trigger" {
    for_each = each.key == "deploy" ? tolist(local.deploy_bucket) : []

    content {
      event_type            = "google.cloud.storage.object.v1.finalized"
      trigger_region        = lower(data.google_storage_bucket.manifests[event_trigger.value].location)
      retry_policy          = "RETRY_POLICY_RETRY"
      service_account_email = google_service_account.trigger.email

      event_filters {
        attribute = "bucket"
        value     = event_trigger.value
      }
    }
  }

  depends_on = [module.cluster, time_sleep.propagation]
}
