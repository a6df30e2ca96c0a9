locals {
  webhooks = yamldecode(file("${path.module}/../../generated/webhooks.yaml")).webhooks

  referrer_rules = [for kind in var.referrers : {
    operations  = ["CREATE", "UPDATE"]
    apiGroups   = [join(".", slice(split(".", kind), 1, length(split(".", kind))))]
    apiVersions = ["*"]
    resources   = [split(".", kind)[0]]
    scope       = "Namespaced"
  }]
}

# The provider's own resource for webhooks has no matchConditions, without which every Pod would wait for admit.
resource "kubernetes_manifest" "this" {
  manifest = {
    apiVersion = "admissionregistration.k8s.io/v1"
    kind       = "MutatingWebhookConfiguration"
    metadata = {
      name   = var.name
      labels = { "app.kubernetes.io/name" = "kube-ripple", "app.kubernetes.io/managed-by" = "terraform" }
    }
    webhooks = [for index, webhook in local.webhooks : merge(webhook, {
      clientConfig = { url = var.url }
      rules        = concat(webhook.rules, [for rule in local.referrer_rules : rule if index == 0])
      namespaceSelector = merge(try(webhook.namespaceSelector, {}), {
        matchExpressions = [{
          key      = "kubernetes.io/metadata.name"
          operator = "NotIn"
          values   = distinct(concat(["kube-system"], var.excluded_namespaces))
        }]
      })
    })]
  }

  # Otherwise the plan would print the address, with its key, as a part of the expected object.
  computed_fields = [for index, _ in local.webhooks : "webhooks[${index}].clientConfig.url"]
}
