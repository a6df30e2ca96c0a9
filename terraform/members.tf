# GKE clusters that the functions serve with their own Google identity, so that no credential is stored.

variable "members" {
  description = <<-TEXT
    Member clusters, by name. endpoint is a Connect Gateway URL, or https:// and the cluster's DNS endpoint. project is the
    cluster's, or for the gateway its fleet's (default: project_id). With namespaces, we get rights only in those.
    Whoever applies this must be an administrator of each. A member that is taken out of this map leaves.
  TEXT
  type = map(object({
    endpoint   = string
    project    = optional(string)
    labels     = optional(map(string), {})
    namespaces = optional(list(string), [])
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.members) : can(regex(local.namespace_pattern, name)) && name != "hub" && !strcontains(name, "--")])
    error_message = "Name each of members with lower-case letters, digits and single dashes, and not hub."
  }

  validation {
    condition     = alltrue([for member in values(var.members) : can(regex("${local.gateway_pattern}|^https://[a-z0-9.-]+\\.gke\\.goog/?$", member.endpoint))])
    error_message = "The endpoint of each of members must be a Connect Gateway URL, or https:// and a DNS endpoint that ends in .gke.goog. Add other clusters with kube-ripple join."
  }

  validation {
    condition     = alltrue([for name in flatten(values(var.members)[*].namespaces) : can(regex(local.namespace_pattern, name))])
    error_message = "The namespaces of members must be names, without globs: each gets a RoleBinding."
  }

  validation {
    condition     = length(var.members) == 0 || var.secrets
    error_message = "members needs secrets = true, since the hub lists its members in Secrets."
  }
}

locals {
  gateway_pattern = "^https://([a-z0-9-]+-)?connectgateway\\.googleapis\\.com/"
  uses_gateway    = { for name, member in var.members : name => can(regex(local.gateway_pattern, member.endpoint)) }

  # These roles let a request reach the API server. What it may do there is left to RBAC.
  gateway_roles = { replicate = "roles/gkehub.gatewayEditor", rollout = "roles/gkehub.gatewayReader" }
  member_grants = distinct(flatten([for name, member in var.members : [for function, role in local.gateway_roles : {
    function = function
    project  = coalesce(member.project, var.project_id)
    role     = local.uses_gateway[name] ? role : "roles/container.clusterViewer"
  } if local.uses_gateway[name] || coalesce(member.project, var.project_id) != var.project_id]]))

  join_flags = { for name, member in var.members : name => [
    "--server=${member.endpoint}",
    "--google-accounts=${join(",", flatten([for function in keys(local.gateway_roles) : local.users[function]]))}",
    "--labels=${join(",", [for key, value in member.labels : "${key}=${value}"])}",
    "--member-namespaces=${coalesce(join(",", member.namespaces), "*")}",
  ] }
}

resource "google_project_iam_member" "reach_members" {
  for_each = { for grant in local.member_grants : "${grant.function} has ${grant.role} in ${grant.project}" => grant }

  project = each.value.project
  role    = each.value.role
  member  = google_service_account.function[each.value.function].member
}

# A new release may need other rights there.
resource "terraform_data" "join" {
  for_each = var.members

  triggers_replace = [local.join_flags[each.key], local.cluster_endpoint, local.source_hash]

  provisioner "local-exec" {
    interpreter = concat(["node", abspath("${path.module}/../dist/cli.js"), "join"], local.join_flags[each.key])
    command     = each.key
    environment = local.command_environment
  }

  depends_on = [module.cluster, terraform_data.state, google_project_iam_member.reach_members]
}

# Apart from join, so that new labels do not make a member leave first.
resource "terraform_data" "leave" {
  for_each = var.members

  input = local.command_environment

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["node", abspath("${path.module}/../dist/cli.js"), "leave", "--yes", "--force", "--keep-pinned"]
    command     = each.key
    environment = self.input
  }

  depends_on = [terraform_data.join]
}
