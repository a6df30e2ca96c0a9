# The core functions, fed by the audit log. Nothing runs in the cluster.
module "kube_ripple" {
  source = "../.."

  project_id = var.project_id
  region     = var.region
  cluster    = { name = var.cluster_name, location = var.region }

  # Read the functions' logs, then take this out.
  settings = { dryRun = true }
}
