locals {
  deploy_bucket = toset(compact([try(var.deploy.bucket, null)]))
}

data "google_storage_bucket" "manifests" {
  for_each = local.deploy_bucket

  name = each.key
}

data "google_storage_project_service_account" "this" {
  count = length(local.deploy_bucket)

  project = var.project_id
}

resource "google_storage_bucket_iam_member" "read_manifests" {
  for_each = toset(var.deploy == null ? [] : local.own_settings.deploy.deployBuckets)

  bucket = each.key
  role   = "roles/storage.objectViewer"
  member = google_service_account.function["deploy"].member
}

# Eventarc makes the bucket's topic itself, so Cloud Storage's right to publish cannot be narrowed to it.
resource "google_project_iam_member" "bucket_events" {
  for_each = length(local.deploy_bucket) == 0 ? {} : {
    "roles/pubsub.publisher"       = "serviceAccount:${data.google_storage_project_service_account.this[0].email_address}"
    "roles/eventarc.eventReceiver" = google_service_account.trigger.member
  }

  project = var.project_id
  role    = each.key
  member  = each.value
}

resource "google_secret_manager_secret_iam_member" "github_token" {
  count = local.github_token_secret == null ? 0 : 1

  project   = var.project_id
  secret_id = local.github_token_secret
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.function["deploy"].member
}
