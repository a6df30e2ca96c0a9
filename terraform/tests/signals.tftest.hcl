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

run "outcomes_alert_by_default_and_nobody_is_notified_unasked" {
  assert {
    condition = (
      length(google_monitoring_alert_policy.outcome) == 5 && length(google_secret_manager_secret_iam_member.notify) == 0 &&
      !can(google_project_service.this["secretmanager"]) && !contains(keys(local.environment.bind), "RIPPLE_NOTIFY")
    )
    error_message = "A halted rollout must raise an alert, and no receiver may be made up."
  }
}

run "every_function_can_reach_every_receiver" {
  variables {
    notify   = [{ to = "projects/teams/topics/news" }, { secret = "slack", format = "slack" }]
    deploy   = { namespaces = ["shop"], github_token_secret = "github" }
    operator = { watches = "- {kind: App, playbook: a.yml}", owners = ["apps.example.com"], playbook_image = "example.com/operator:1" }

    timers            = { deploy = true }
    settings          = { registryHosts = "ghcr.io, quay.io" }
    read_repositories = ["europe-docker.pkg.dev/images-project/apps"]
  }

  assert {
    condition = alltrue([for name in local.receivers :
      google_secret_manager_secret_iam_member.notify["${name} reads slack"].role == "roles/secretmanager.secretAccessor" &&
      google_pubsub_topic_iam_member.notify["${name} to projects/teams/topics/news"].project == "teams"
    ]) && can(google_project_service.this["secretmanager"])
    error_message = "Each function must read the secret and publish to the topic."
  }

  assert {
    condition = (
      { for one in google_cloudfunctions2_function.this["deploy"].service_config[0].secret_environment_variables : one.key => one.secret } == { RIPPLE_GITHUB_TOKEN = "github", RIPPLE_NOTIFY_1 = "slack" } &&
      [for one in google_cloud_run_v2_service.playbook["playbook"].template[0].containers[0].env : one.name if length(one.value_source) > 0] == ["RIPPLE_NOTIFY_1"]
    )
    error_message = "The address must come from Secret Manager."
  }

  assert {
    condition     = local.environment.deploy.RIPPLE_TIMER_ACCOUNT == google_service_account.function["deploy"].email && can(google_cloud_run_v2_service_iam_member.wakes_itself["deploy"]) && !can(local.environment.playbook.RIPPLE_TIMER_QUEUE)
    error_message = "With timers.deploy, deploy must be able to wake itself."
  }

  assert {
    condition = (
      [for grant in google_artifact_registry_repository_iam_member.look_ups : "${grant.project} ${grant.location} ${grant.repository} ${grant.role}"] == ["images-project europe apps roles/artifactregistry.reader"] &&
      local.environment.bind.RIPPLE_GOOGLE_REGISTRIES == "[\"europe-docker.pkg.dev/images-project/apps\"]" &&
      local.environment.bind.RIPPLE_REGISTRY_HOSTS == "[\"ghcr.io\",\"quay.io\",\"europe-docker.pkg.dev\"]"
    )
    error_message = "bind must be allowed to call the registry, and to read that one repository."
  }
}

run "a_slack_url_stays_out_of_the_state" {
  command = plan
  variables {
    notify = [{ to = "https://hooks.example.com/secret", format = "slack" }]
  }
  expect_failures = [var.notify]
}

run "a_receiver_has_an_address" {
  command = plan
  variables {
    notify = [{ to = "news" }]
  }
  expect_failures = [var.notify]
}

run "alerts_on_outcomes_need_their_log_line" {
  command = plan
  variables {
    settings = { logLevel = "warn" }
  }
  expect_failures = [var.alerts]
}

run "an_empty_prometheus_is_googles_managed_service" {
  variables {
    prometheus = {}
  }

  assert {
    condition = (
      jsondecode(local.environment.rollout.RIPPLE_PROMETHEUS).google && google_project_iam_member.read_metrics[0].project == var.project_id &&
      local.environment.bind.RIPPLE_JUDGE_BY_ALERTS == "true" && !can(local.environment.bind.RIPPLE_PROMETHEUS)
    )
    error_message = "rollout must ask with its own identity, and every function must know that alerts count."
  }
}

run "only_rollout_gets_the_tokens_of_checks" {
  variables {
    prometheus       = { url = "https://mimir.example.com/prometheus", headers = { X-Scope-OrgID = "shop" }, token_secret = "mimir" }
    hooks            = { smoke = { url = "https://tests.example.com/smoke", token_secret = "smoke" } }
    ca_bundle_secret = "ca"
  }

  assert {
    condition = (
      [for key in keys(google_secret_manager_secret_iam_member.mounted) : key if !endswith(key, " ca")] == ["rollout reads mimir", "rollout reads smoke"] &&
      jsondecode(local.environment.rollout.RIPPLE_HOOKS).smoke.tokenFile == "/secrets/hook-smoke/value" &&
      !jsondecode(local.environment.rollout.RIPPLE_PROMETHEUS).google && length(google_project_iam_member.read_metrics) == 0 &&
      length(google_cloudfunctions2_function.this["rollout"].service_config[0].secret_volumes) == 3 &&
      local.environment.bind.NODE_EXTRA_CA_CERTS == "/secrets/ca/value"
    )
    error_message = "A token is for rollout alone, the CAs are for all, and no Google token goes to another host."
  }
}
