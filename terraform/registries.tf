locals {
  repositories = { for path in var.read_repositories : path => regex(local.repository_pattern, path) }

  # What settings names stays, as a list or as text with commas.
  registry_settings = { for key, more in {
    googleRegistries = var.read_repositories
    registryHosts    = [for path in var.read_repositories : split("/", path)[0]]
    } : key => distinct(concat(try(tolist(var.settings[key]), regexall("[^,\\s]+", var.settings[key]), []), more)) if length(more) > 0
  }
}

resource "google_artifact_registry_repository_iam_member" "look_ups" {
  for_each = local.repositories

  project    = each.value.project
  location   = each.value.location
  repository = each.value.repository
  role       = "roles/artifactregistry.reader"
  member     = google_service_account.function["bind"].member
}
