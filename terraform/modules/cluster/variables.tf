variable "name" {
  description = "The prefix of every role's name."
  type        = string
}

variable "users" {
  description = "For each function, the names by which the cluster knows it."
  type        = map(list(string))
}

variable "secrets" {
  description = "Whether roles may mention Secrets."
  type        = bool
}

variable "kinds" {
  description = "The kinds, as plural.group, that each placeholder of generated/grants.yaml stands for."
  type        = map(list(string))
}

variable "deploy_namespaces" {
  description = "Where the deploy function may write."
  type        = set(string)
}

variable "state_namespace" {
  description = "Where the functions keep their state. Installing the CRDs makes it."
  type        = string
}

variable "notifies" {
  description = "Whether there are notifications, which every function keeps as Leases."
  type        = bool
  default     = false
}

variable "crds" {
  description = "How to reach the cluster to install the CRDs; they are installed again when revision changes. Null: not at all."
  type        = object({ endpoint = string, ca = string, project = string, revision = string })
}
