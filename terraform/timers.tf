locals {
  timed = var.timers == null ? toset([]) : var.timers.deploy ? local.functions : local.controllers

  # A function's environment cannot name its own resource, so this is the URL that Cloud Run is known to give.
  timer_url = "https://${var.name}-{function}-${data.google_project.this.number}.${var.region}.run.app/"

  timer_settings = { for name in local.timed : name => {
    timerQueue   = "projects/${var.project_id}/locations/${google_cloud_tasks_queue.timers[0].location}/queues/${google_cloud_tasks_queue.timers[0].name}"
    timerUrl     = local.timer_url
    timerAccount = google_service_account.function[name].email
  } }
}

# Google blocks a deleted queue's name for up to a week, so an apply after a destroy needs another.
resource "terraform_data" "queue" {
  count = var.timers == null ? 0 : 1
}

resource "google_cloud_tasks_queue" "timers" {
  count = var.timers == null ? 0 : 1

  project  = var.project_id
  location = coalesce(var.timers.region, var.region)
  name     = coalesce(var.timers.queue, "${var.name}-timers-${substr(terraform_data.queue[0].id, 0, 6)}")

  # After that, the sweep takes over.
  retry_config {
    max_attempts = 5
    min_backoff  = "5s"
    max_backoff  = "60s"
  }

  depends_on = [time_sleep.propagation]
}

resource "google_cloud_tasks_queue_iam_member" "enqueuer" {
  for_each = local.timed

  project  = var.project_id
  location = google_cloud_tasks_queue.timers[0].location
  name     = google_cloud_tasks_queue.timers[0].name
  role     = "roles/cloudtasks.enqueuer"
  member   = google_service_account.function[each.key].member
}

# A task calls as the function that made it. As the trigger's account, it could give commands to every other function.
resource "google_service_account_iam_member" "acts_as_itself" {
  for_each = local.timed

  service_account_id = google_service_account.function[each.key].name
  role               = "roles/iam.serviceAccountUser"
  member             = google_service_account.function[each.key].member
}

resource "google_cloud_run_v2_service_iam_member" "wakes_itself" {
  for_each = local.timed

  project  = var.project_id
  location = var.region
  name     = local.services[each.key].name
  role     = "roles/run.invoker"
  member   = google_service_account.function[each.key].member
}
