mock_provider "google" {
  source = "./tests/mocks"
}

mock_provider "kubernetes" {}

mock_provider "time" {}

variables {
  project_id   = "sample-project"
  region       = "europe-west1"
  cluster      = { name = "main", location = "europe-west1" }
  install_crds = false
}

run "without_timers_there_is_no_queue_and_the_sweeps_stay_in_the_region" {
  variables {
    timers = null
  }
  assert {
    condition     = length(google_cloud_tasks_queue.timers) == 0 && !can(google_project_service.this["cloudtasks"]) && !can(local.environment.bind.RIPPLE_TIMER_QUEUE)
    error_message = "Cloud Tasks is used although timers is null."
  }

  assert {
    condition     = alltrue([for job in google_cloud_scheduler_job.sweep : job.region == "europe-west1"])
    error_message = "An upgrade would move the sweeps."
  }

  assert {
    condition     = time_sleep.propagation.create_duration == "120s" && strcontains(time_sleep.propagation.triggers.apis, google_project_service.this["eventarc"].id) && strcontains(time_sleep.propagation.triggers.grants, google_project_iam_member.build_source.id)
    error_message = "A first apply must wait for the service agents and the build's grants."
  }
}

run "a_function_may_wake_itself_and_no_other" {
  variables {
    deploy = { namespaces = ["shop"] }
  }

  assert {
    condition = alltrue([for name in local.controllers :
      local.environment[name].RIPPLE_TIMER_QUEUE == "projects/sample-project/locations/europe-west1/queues/${google_cloud_tasks_queue.timers[0].name}" &&
      replace(local.environment[name].RIPPLE_TIMER_URL, "{function}", name) == "https://${google_cloudfunctions2_function.this[name].name}-123456789012.europe-west1.run.app/" &&
      local.environment[name].RIPPLE_TIMER_ACCOUNT == google_service_account.function[name].email &&
      google_cloud_run_v2_service_iam_member.wakes_itself[name].name == local.services[name].name &&
      google_service_account_iam_member.acts_as_itself[name].service_account_id == google_service_account.function[name].name &&
      can(regex("^kube-ripple-timers-[0-9a-f]{6}$", google_cloud_tasks_queue_iam_member.enqueuer[name].name))
    ])
    error_message = "A function must know the queue, its own URL and its own account, and hold the three rights."
  }

  assert {
    condition     = !can(local.environment.deploy.RIPPLE_TIMER_QUEUE) && !can(google_cloud_run_v2_service_iam_member.wakes_itself["deploy"])
    error_message = "Only a function that follows the cluster has timers."
  }

  assert {
    condition     = google_cloud_tasks_queue.timers[0].retry_config[0].max_attempts == 5 && can(google_project_service.this["cloudtasks"])
    error_message = "The queue needs its API, and must give up on a task that keeps failing."
  }
}

run "the_scheduler_and_the_queue_can_be_in_other_regions" {
  variables {
    scheduler_region = "europe-west3"
    timers           = { region = "europe-west6", queue = "again" }
  }

  assert {
    condition     = alltrue([for job in google_cloud_scheduler_job.sweep : job.region == "europe-west3"])
    error_message = "scheduler_region must move every job."
  }

  assert {
    condition     = local.environment.bind.RIPPLE_TIMER_QUEUE == "projects/sample-project/locations/europe-west6/queues/again" && endswith(local.environment.bind.RIPPLE_TIMER_URL, ".europe-west1.run.app/")
    error_message = "The queue moves, and the functions stay."
  }
}
