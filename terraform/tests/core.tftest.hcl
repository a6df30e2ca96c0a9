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

run "the_defaults_are_four_private_functions_that_scale_to_zero_and_retry" {
  assert {
    condition     = keys(google_cloudfunctions2_function.this) == ["bind", "replicate", "rollout", "version"]
    error_message = "Only the core functions are on by default."
  }

  assert {
    condition = alltrue([for name, function in google_cloudfunctions2_function.this :
      function.build_config[0].runtime == "nodejs24" && function.build_config[0].entry_point == name &&
      function.service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY" &&
      function.service_config[0].min_instance_count == 0 && function.service_config[0].max_instance_count == 3
    ])
    error_message = "A function is public, always on or without a cap."
  }

  assert {
    condition = alltrue([for name, function in google_cloudfunctions2_function.this :
      one(function.event_trigger).retry_policy == "RETRY_POLICY_RETRY" &&
      one(function.event_trigger).pubsub_topic == google_pubsub_topic.this[name].id &&
      google_logging_project_sink.this[name].destination == "pubsub.googleapis.com/${google_pubsub_topic.this[name].id}" &&
      google_cloud_scheduler_job.sweep[name].pubsub_target[0].topic_name == google_pubsub_topic.this[name].id
    ])
    error_message = "A function's sink, sweep and retrying trigger must meet at its own topic."
  }

  assert {
    condition = alltrue([for name, function in google_cloudfunctions2_function.this :
      function.service_config[0].service_account_email == google_service_account.function[name].email &&
      replace(function.service_config[0].environment_variables.RIPPLE_DELIVER_TO, "{function}", name) == "projects/sample-project/topics/${google_pubsub_topic.this[name].name}"
    ])
    error_message = "A function must run as its own account and know its own topic."
  }

  assert {
    condition     = google_storage_bucket_object.source.name == "functions-${filesha256("../dist/functions.zip")}.zip"
    error_message = "The zip must be named after its content."
  }

  assert {
    condition     = local.environment.bind.RIPPLE_CLUSTER_ENDPOINT == "gke.invalid" && !can(google_cloudfunctions2_function.this["bind"].service_config[0].environment_variables.RIPPLE_CLUSTER_CA)
    error_message = "A DNS endpoint must come without the cluster's CA."
  }

  assert {
    condition     = length(google_pubsub_topic_iam_member.publisher) == 8 && length(google_pubsub_subscription.push) == 0 && output.forwarder_values == null
    error_message = "Only its sink and the function itself may publish to a topic."
  }

  assert {
    condition     = strcontains(one(google_monitoring_alert_policy.backlog[0].conditions).condition_threshold[0].filter, "one_of(\"kube-ripple-bind\", \"kube-ripple-replicate\", \"kube-ripple-rollout\", \"kube-ripple-version\")")
    error_message = "The backlog alert must cover every topic."
  }

  assert {
    condition     = alltrue([for api in google_project_service.this : !api.disable_on_destroy])
    error_message = "A destroy must not switch off an API that the cluster needs."
  }
}

run "an_ip_endpoint_comes_with_its_ca_and_connector" {
  variables {
    cluster = { name = "main", location = "europe-west1-b", endpoint = "ip", vpc_connector = "to-gke" }
  }

  assert {
    condition = alltrue([for function in google_cloudfunctions2_function.this :
      function.service_config[0].environment_variables.RIPPLE_CLUSTER_ENDPOINT == "192.0.2.1" &&
      function.service_config[0].environment_variables.RIPPLE_CLUSTER_CA == "Q0E=" &&
      function.service_config[0].vpc_connector == "to-gke"
    ])
    error_message = "An IP endpoint needs the CA and the way into the VPC."
  }
}

run "without_secrets_no_sink_or_function_looks_at_them" {
  variables {
    secrets = false
  }

  assert {
    condition     = alltrue([for name, filter in output.sink_filters : !strcontains(filter, "secrets") && local.environment[name].RIPPLE_SECRETS == "false"])
    error_message = "Secrets are still followed."
  }
}

run "the_forwarder_replaces_the_sinks" {
  variables {
    feed = "forwarder"
  }

  assert {
    condition     = length(google_logging_project_sink.this) == 0 && length(google_cloud_scheduler_job.sweep) == 4
    error_message = "With the forwarder there are sweeps and no sinks."
  }

  assert {
    condition     = endswith(google_pubsub_topic_iam_member.publisher["forwarder to bind"].member, "/sample-project.svc.id.goog/subject/ns/kube-ripple/sa/kube-ripple-forwarder")
    error_message = "The forwarder's ServiceAccount must be able to publish."
  }
}

run "admit_is_warm_and_answers_only_at_its_key" {
  assert {
    condition     = google_cloudfunctions2_function.admit["admit"].service_config[0].min_instance_count == 1
    error_message = "The API server must not wait for a cold start."
  }

  assert {
    condition     = length(local.admit_key) >= 32 && google_cloudfunctions2_function.admit["admit"].service_config[0].environment_variables.RIPPLE_ADMIT_KEY == local.admit_key
    error_message = "A public function must have a long key."
  }

  assert {
    condition     = alltrue([for grant in google_cloud_run_v2_service_iam_member.invoker : grant.member != "allUsers"]) && length(module.webhook) == 1
    error_message = "Only admit is public, and it is registered."
  }
}

run "without_admit_nothing_is_public" {
  variables {
    admit = null
  }

  assert {
    condition     = length(google_cloud_run_v2_service_iam_member.admit) + length(module.webhook) == 0 && !contains(keys(google_service_account.function), "admit")
    error_message = "Something of admit is left."
  }
}
