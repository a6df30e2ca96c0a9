# Each of these switches on a part that is off by default.

variable "artifact_registry" {
  description = "Follow image pushes. project is the registry's (default: project_id); set create_topic if it has no topic named gcr yet."
  type = object({
    project      = optional(string)
    create_topic = optional(bool, false)
  })
  default = null
}

variable "deploy" {
  description = <<-TEXT
    The deploy function. It writes only to namespaces, which must exist. An object written to bucket is deployed.
    kinds (plural.group) adds to the usual kinds that it may write; publishers (IAM members) may send it requests.
    github_token_secret is the ID of a Secret Manager secret in this project.
  TEXT
  type = object({
    namespaces          = list(string)
    bucket              = optional(string)
    kinds               = optional(list(string), [])
    publishers          = optional(list(string), [])
    github_token_secret = optional(string)
  })
  default = null

  validation {
    condition     = var.deploy == null ? true : length(var.deploy.namespaces) > 0 && alltrue([for name in var.deploy.namespaces : can(regex(local.namespace_pattern, name))])
    error_message = "deploy.namespaces must name at least one namespace, without globs: each gets a RoleBinding."
  }

  validation {
    condition     = alltrue([for kind in try(var.deploy.kinds, []) : can(regex(local.kind_pattern, kind))])
    error_message = "Write each of deploy.kinds as plural.group in lower case, such as widgets.example.com."
  }
}

variable "operator" {
  description = <<-TEXT
    The requeue function. watches is the text of a watches.yaml. RBAC and the audit log know kinds only as plural.group,
    so list its owners and any extra dependents that way. playbook_image adds the playbook service, whose playbooks may
    write the kinds in manages, and use subresources there such as pods/exec.
  TEXT
  type = object({
    watches        = string
    owners         = list(string)
    dependents     = optional(list(string), [])
    manages        = optional(list(string), [])
    playbook_image = optional(string)
    # Terraform drops an attribute that is not declared, without a word.
    lease_namespace = optional(string)
  })
  default = null

  validation {
    condition     = try(var.operator.lease_namespace, null) == null
    error_message = "Write settings.stateNamespace in place of operator.lease_namespace."
  }

  validation {
    condition     = var.operator == null || can(yamldecode(trimprefix(var.operator.watches, "\ufeff"))[0].kind)
    error_message = "operator.watches must be the text of a watches.yaml, a list of entries with a kind each: use file(\"watches.yaml\")."
  }

  validation {
    condition = var.operator == null ? true : length(var.operator.owners) > 0 && alltrue([
      for kind in concat(var.operator.owners, var.operator.dependents, [for kind in var.operator.manages : replace(kind, "/^([a-z0-9]+)[/][a-z]+/", "$1")]) : can(regex(local.kind_pattern, kind))
    ])
    error_message = "Name at least one of operator.owners, and write owners, dependents and manages as plural.group in lower case."
  }

  validation {
    condition     = try(var.operator.playbook_image, null) != null || try(alltrue([for entry in yamldecode(trimprefix(var.operator.watches, "\ufeff")) : can(entry.sink)]), true)
    error_message = "An entry of operator.watches has no sink, so it runs a playbook or role: set operator.playbook_image."
  }
}

variable "notify" {
  description = <<-TEXT
    Who is told of rollouts and problems. Each has either to, a URL or a topic (projects/PROJECT/topics/TOPIC, written out), or secret,
    the ID of a Secret Manager secret in this project that holds a URL. format is cloudevents or slack; namespaces are globs.
  TEXT
  type = list(object({
    to         = optional(string)
    secret     = optional(string)
    format     = optional(string, "cloudevents")
    namespaces = optional(list(string), [])
  }))
  default  = []
  nullable = false

  validation {
    condition = alltrue([for receiver in var.notify :
      receiver.to == null ? can(regex("^[\\w-]+$", receiver.secret)) : receiver.secret == null && can(regex("^https?://\\S+$|${local.topic_pattern}", receiver.to))
    ])
    error_message = "Give each of notify either to (an http(s) URL, or projects/PROJECT/topics/TOPIC) or secret (an ID, not a path)."
  }

  validation {
    condition     = alltrue([for receiver in var.notify : receiver.format == "cloudevents" || (receiver.format == "slack" && receiver.to == null)])
    error_message = "A format in notify is cloudevents or slack. A Slack URL is a credential: store it in Secret Manager, and give secret in place of to."
  }
}

variable "read_repositories" {
  description = "Artifact Registry repositories, as LOCATION-docker.pkg.dev/PROJECT/REPOSITORY, in which the Artifacts of any namespace may look up tags with bind's identity."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for path in var.read_repositories : can(regex(local.repository_pattern, path))])
    error_message = "Write each of read_repositories as LOCATION-docker.pkg.dev/PROJECT/REPOSITORY, without an image's name."
  }
}

variable "prometheus" {
  description = <<-TEXT
    With this, every rollout is also judged by your alerts. {} is Google's managed service in this project. For another, give
    url, and perhaps headers and token_secret, the ID of a Secret Manager secret in this project that holds a bearer token.
    cluster_label holds a member cluster's name; members gives the URL for each that has a Prometheus of its own.
  TEXT
  type = object({
    url           = optional(string)
    headers       = optional(map(string), {})
    token_secret  = optional(string)
    delay         = optional(string, "2m")
    cluster_label = optional(string, "cluster")
    members       = optional(map(string), {})
  })
  default = null

  validation {
    condition     = try(var.prometheus.url, null) == null || can(regex("^https?://[^@\\s]+$", var.prometheus.url))
    error_message = "The url of prometheus must be an http(s) URL with no password. For a credential, use token_secret."
  }
}

variable "hooks" {
  description = "The hooks that a RolloutPolicy may name. token_secret is as for prometheus."
  type        = map(object({ url = string, headers = optional(map(string), {}), token_secret = optional(string) }))
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, hook in var.hooks : can(regex("^[\\w-]+$", name)) && can(regex("^https?://[^@\\s]+$", hook.url))])
    error_message = "Each of hooks needs a plain name, and an http(s) url with no password. For a credential, use token_secret."
  }
}

variable "ca_bundle_secret" {
  description = "The ID of a Secret Manager secret in this project with more CAs to trust, for registries, chat, Prometheus and hooks."
  type        = string
  default     = null
}
