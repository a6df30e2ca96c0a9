# Ansible needs Python, so this one runs from a container image.
resource "google_cloud_run_v2_service" "playbook" {
  for_each = local.playbook

  project             = var.project_id
  location            = var.region
  name                = "${var.name}-${each.key}"
  labels              = var.labels
  ingress             = "INGRESS_TRAFFIC_INTERNAL_ONLY"
  deletion_protection = false

  template {
    service_account                  = google_service_account.function[each.key].email
    timeout                          = "${local.timeout_seconds}s"
    max_instance_request_concurrency = 2

    scaling {
      min_instance_count = 0
      max_instance_count = var.scaling.max_instances
    }

    dynamic "vpc_access" {
      for_each = compact([var.cluster.vpc_connector])

      content {
        connector = vpc_access.value
        egress    = "PRIVATE_RANGES_ONLY"
      }
    }

    containers {
      image = var.operator.playbook_image
      args  = ["run", "--functions=playbook", "--no-forward", "--host=0.0.0.0", "--port=8080"]

      ports {
        container_port = 8080
      }

      resources {
        limits   = { cpu = "1", memory = "1Gi" }
        cpu_idle = true
      }

      dynamic "env" {
        for_each = local.environment[each.key]

        content {
          name  = env.key
          value = env.value
        }
      }

      dynamic "env" {
        for_each = local.notify_secrets

        content {
          name = env.key

          value_source {
            secret_key_ref {
              secret  = env.value
              version = "latest"
            }
          }
        }
      }
    }
  }

  depends_on = [module.cluster, time_sleep.propagation]
}

# A sink of watches.yaml may be a topic.
resource "google_pubsub_topic_iam_member" "sink" {
  for_each = toset([for entry in local.watches : entry.sink if can(regex(local.topic_pattern, entry.sink))])

  project = split("/", each.key)[1]
  topic   = split("/", each.key)[3]
  role    = "roles/pubsub.publisher"
  member  = google_service_account.function["requeue"].member
}
