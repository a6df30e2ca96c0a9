locals {
  # An address that is a secret reaches the functions in a variable of its own, and never enters the state.
  notify_secrets = { for index, receiver in var.notify : "RIPPLE_NOTIFY_${index}" => receiver.secret if receiver.secret != null }
  notify_topics  = toset([for receiver in var.notify : receiver.to if can(regex(local.topic_pattern, receiver.to))])

  notify_settings = {
    notify = length(var.notify) == 0 ? null : [for index, receiver in var.notify : {
      to         = coalesce(receiver.to, "env:RIPPLE_NOTIFY_${index}")
      format     = receiver.format
      namespaces = receiver.namespaces
    }]
  }
}

resource "google_secret_manager_secret_iam_member" "notify" {
  for_each = { for pair in setproduct(local.receivers, toset(values(local.notify_secrets))) : join(" reads ", pair) => pair }

  project   = var.project_id
  secret_id = each.value[1]
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.function[each.value[0]].member
}

resource "google_pubsub_topic_iam_member" "notify" {
  for_each = { for pair in setproduct(local.receivers, local.notify_topics) : join(" to ", pair) => pair }

  project = split("/", each.value[1])[1]
  topic   = split("/", each.value[1])[3]
  role    = "roles/pubsub.publisher"
  member  = google_service_account.function[each.value[0]].member
}
