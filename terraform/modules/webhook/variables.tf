variable "name" {
  description = "The name of the MutatingWebhookConfiguration."
  type        = string
}

variable "url" {
  description = "Where the API server calls admit."
  type        = string
}

variable "referrers" {
  description = "More kinds to bind, as plural.group."
  type        = list(string)
}

variable "excluded_namespaces" {
  description = "Where admit is never called, besides kube-system."
  type        = list(string)
}
