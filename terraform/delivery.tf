locals {
  services = merge(
    { for name, function in google_cloudfunctions2_function.this : name => {
      name = basename(function.service_config[0].service), url = function.service_config[0].uri
    } },
    { for name, service in google_cloud_run_v2_service.playbook : name => { name = service.name, url = service.uri } },
  )

  # Deliveries that no function's own trigger covers.
  pushes = merge(
    { for name in local.playbook : name => { to = name, topic = google_pubsub_topic.this[name].id, path = "/${name}" } },
    { for _ in local.deploy_bucket : "deploy" => { to = "deploy", topic = google_pubsub_topic.this["deploy"].id, path = "/" } },
    { for project in local.registry_project : "registry" => { to = "bind", topic = "projects/${project}/topics/gcr", path = "/" } },
  )

  registry_project = toset(var.artifact_registry == null ? [] : [coalesce(var.artifact_registry.project, var.project_id)])

  # A publisher is a trusted sender, so each may publish only where it must. A function sends itself the rest of a sweep.
  publishers = merge(
    { for name in local.controllers : "${name} to itself" => { topic = name, member = google_service_account.function[name].member } },
    { for name in local.playbook : "requeue to playbook" => { topic = name, member = google_service_account.function["requeue"].member } },
    { for name, sink in google_logging_project_sink.this : "sink to ${name}" => { topic = name, member = sink.writer_identity } },
    { for name in local.controllers : "forwarder to ${name}" => { topic = name, member = local.forwarder_principal } if var.feed == "forwarder" },
    { for member in try(var.deploy.publishers, []) : "${member} to deploy" => { topic = "deploy", member = member } },
  )

  forwarder_principal = join("/", [
    "principal://iam.googleapis.com/projects/${data.google_project.this.number}/locations/global",
    "workloadIdentityPools/${var.project_id}.svc.id.goog",
    "subject/ns/${var.forwarder_namespace}/sa/${var.name}-forwarder",
  ])
}

resource "google_pubsub_topic" "this" {
  for_each = local.receivers

  project = var.project_id
  name    = "${var.name}-${each.key}"
  labels  = var.labels

  depends_on = [google_project_service.this]
}

resource "google_pubsub_topic_iam_member" "publisher" {
  for_each = local.publishers

  project = var.project_id
  topic   = google_pubsub_topic.this[each.value.topic].name
  role    = "roles/pubsub.publisher"
  member  = each.value.member
}

resource "google_service_account" "trigger" {
  project      = var.project_id
  account_id   = "${var.name}-trigger"
  display_name = "kube-ripple: delivers events"

  depends_on = [google_project_service.this]
}

resource "google_cloud_run_v2_service_iam_member" "invoker" {
  for_each = local.receivers

  project  = var.project_id
  location = var.region
  name     = local.services[each.key].name
  role     = "roles/run.invoker"
  member   = google_service_account.trigger.member
}

# Newer projects give Pub/Sub this by themselves; older ones do not.
resource "google_service_account_iam_member" "pubsub_signs" {
  service_account_id = google_service_account.trigger.name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.iam.gserviceaccount.com"

  depends_on = [time_sleep.propagation]
}

resource "google_pubsub_topic" "registry" {
  for_each = try(var.artifact_registry.create_topic, false) ? local.registry_project : []

  project = each.key
  name    = "gcr"
  labels  = var.labels

  # Artifact Registry has this one topic for the whole project, so others may listen to it too.
  deletion_policy = "ABANDON"

  depends_on = [google_project_service.this]
}

resource "google_pubsub_subscription" "push" {
  for_each = local.pushes

  project              = var.project_id
  name                 = "${var.name}-${each.key}"
  topic                = each.value.topic
  labels               = var.labels
  ack_deadline_seconds = 600

  push_config {
    push_endpoint = "${local.services[each.value.to].url}${each.value.path}"

    oidc_token {
      service_account_email = google_service_account.trigger.email
      audience              = local.services[each.value.to].url
    }
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  # By default a subscription is deleted after 31 idle days.
  expiration_policy {
    ttl = ""
  }

  depends_on = [google_pubsub_topic.registry]
}

resource "google_cloud_scheduler_job" "sweep" {
  for_each = local.controllers

  project     = var.project_id
  region      = coalesce(var.scheduler_region, var.region)
  name        = "${var.name}-${each.key}-sweep"
  description = "Repairs whatever kube-ripple's ${each.key} function has missed"
  schedule    = var.sweep_schedule
  time_zone   = "Etc/UTC"

  pubsub_target {
    topic_name = google_pubsub_topic.this[each.key].id
    data       = base64encode("{}")
    attributes = {
      "ce-specversion" = "1.0"
      "ce-id"          = "sweep"
      "ce-source"      = "//cloudscheduler.googleapis.com/${var.name}"
      "ce-type"        = "dev.kube-ripple.sweep"
      "content-type"   = "application/json"
    }
  }
}
