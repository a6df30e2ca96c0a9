# Every optional part, fed by the forwarder. After the apply:
#   terraform output -raw forwarder_values > values.yaml
#   helm install kube-ripple ../../../infra/chart -n kube-ripple --create-namespace -f values.yaml --set image.repository=IMAGE
module "kube_ripple" {
  source = "../.."

  project_id = var.project_id
  region     = var.region
  cluster    = { name = var.cluster_name, location = var.region }
  feed       = "forwarder"
  timers     = { deploy = true }
  notify     = [{ secret = "slack-webhook", format = "slack" }]

  settings          = { namespaces = ["shop", "team-*"], trustedSources = ["shop"] }
  artifact_registry = { create_topic = true }
  read_repositories = ["${var.region}-docker.pkg.dev/${var.project_id}/apps"]
  deploy            = { namespaces = ["shop"], bucket = "${var.project_id}-manifests" }

  operator = {
    watches        = file("${path.module}/watches.yaml")
    owners         = ["appservices.app.example.com"]
    manages        = ["deployments.apps", "services"]
    playbook_image = "${var.region}-docker.pkg.dev/${var.project_id}/operators/app-service:1"
  }
}

output "forwarder_values" {
  description = "The chart's values for the forwarder."
  value       = module.kube_ripple.forwarder_values
}
