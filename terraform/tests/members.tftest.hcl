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

run "only_replicate_and_rollout_reach_members" {
  command = plan

  variables {
    members = {
      eu  = { endpoint = "https://connectgateway.googleapis.com/v1/projects/1/locations/global/gkeMemberships/eu", labels = { env = "prod" } }
      us  = { endpoint = "https://gke-1a.us-east1.gke.goog", project = "other-project", namespaces = ["shop"] }
      own = { endpoint = "https://gke-2b.us-east1.gke.goog" }
    }
  }

  assert {
    condition = keys(google_project_iam_member.reach_members) == [
      "replicate has roles/container.clusterViewer in other-project",
      "replicate has roles/gkehub.gatewayEditor in sample-project",
      "rollout has roles/container.clusterViewer in other-project",
      "rollout has roles/gkehub.gatewayReader in sample-project",
    ]
    error_message = "Each needs the least role for its way in, and none that it has already."
  }

  assert {
    condition     = [local.join_flags.eu[2], local.join_flags.eu[3], local.join_flags.us[3]] == ["--labels=env=prod", "--member-namespaces=*", "--member-namespaces=shop"]
    error_message = "join keeps what it is not given, so it must be given all."
  }

  assert {
    condition     = contains(keys(google_project_service.this), "connectgateway")
    error_message = "The gateway's API must be enabled."
  }
}

run "our_identity_goes_to_no_other_host" {
  command = plan

  variables {
    members = { eu = { endpoint = "https://connectgateway.googleapis.com.example.com/" } }
  }

  expect_failures = [var.members]
}
