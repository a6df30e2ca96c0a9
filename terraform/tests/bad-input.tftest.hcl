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

run "a_zone_is_no_region" {
  command = plan
  variables {
    region = "europe-west1-b"
  }
  expect_failures = [var.region]
}

run "a_name_must_fit_a_service_account" {
  command = plan
  variables {
    name = "a-name-that-is-far-too-long"
  }
  expect_failures = [var.name]
}

run "a_cluster_name_cannot_break_out_of_the_filter" {
  command = plan
  variables {
    cluster = { name = "main\" OR \"", location = "europe-west1" }
  }
  expect_failures = [var.cluster]
}

run "a_feed_is_one_of_two" {
  command = plan
  variables {
    feed = "audit"
  }
  expect_failures = [var.feed]
}

run "a_misspelt_setting_is_refused" {
  command = plan
  variables {
    settings = { dry_run = true }
  }
  expect_failures = [var.settings]
}

run "a_token_stays_out_of_the_state" {
  command = plan
  variables {
    settings = { githubToken = "value" }
  }
  expect_failures = [var.settings]
}

run "a_referrer_is_plural_dot_group" {
  command = plan
  variables {
    referrers = ["example.com/Widget"]
  }
  expect_failures = [var.referrers]
}

run "deploy_takes_no_globs" {
  command = plan
  variables {
    deploy = { namespaces = ["team-*"] }
  }
  expect_failures = [var.deploy]
}

run "watches_is_text_and_not_a_path" {
  command = plan
  variables {
    operator = { watches = "watches.yaml", owners = ["apps.example.com"] }
  }
  expect_failures = [var.operator]
}

run "a_playbook_needs_an_image" {
  command = plan
  variables {
    operator = { watches = "- {kind: App, playbook: a.yml}", owners = ["apps.example.com"] }
  }
  expect_failures = [var.operator]
}

run "a_missing_zip_is_named" {
  command = plan
  variables {
    source_zip = "missing.zip"
  }
  expect_failures = [var.source_zip]
}

run "instances_are_capped" {
  command = plan
  variables {
    scaling = { max_instances = 0 }
  }
  expect_failures = [var.scaling]
}

run "a_closed_dns_endpoint_is_found_at_plan" {
  command = plan
  override_data {
    target = data.google_container_cluster.this
    values = { control_plane_endpoints_config = [] }
  }
  expect_failures = [data.google_container_cluster.this]
}

run "the_scheduler_and_the_queue_take_regions" {
  command = plan
  variables {
    scheduler_region = "europe-west1-b"
    timers           = { region = "europe" }
    propagation_wait = "120"
  }
  expect_failures = [var.scheduler_region, var.timers, var.propagation_wait]
}

run "lease_namespace_is_refused" {
  command = plan
  variables {
    operator = { watches = "- {kind: App, sink: 'https://example.com'}", owners = ["apps.example.com"], lease_namespace = "ops" }
  }
  expect_failures = [var.operator]
}
