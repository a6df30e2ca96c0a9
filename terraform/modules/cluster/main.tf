locals {
  grants = yamldecode(file("${path.module}/../../generated/grants.yaml"))
  roles  = toset(concat(keys(var.users), [for binding in local.in_namespaces : binding.role]))
  labels = { "app.kubernetes.io/name" = "kube-ripple", "app.kubernetes.io/managed-by" = "terraform" }

  lease_holders = var.notifies ? setsubtract(keys(var.users), ["admit"]) : setintersection(keys(var.users), ["requeue", "playbook"])
  in_namespaces = concat(
    [for namespace in var.deploy_namespaces : { role = "deploy-objects", namespace = namespace, functions = toset(["deploy"]) }],
    [for functions in [local.lease_holders] : { role = "leases", namespace = var.state_namespace, functions = functions } if length(functions) > 0],
  )

  rules = { for role in local.roles : role => flatten([
    for grant in local.grants[role] : [
      for kind in startswith(grant.resource, "$") ? lookup(var.kinds, grant.resource, []) : [grant.resource] : {
        group    = join(".", slice(split(".", kind), 1, length(split(".", kind))))
        resource = join("/", compact([split(".", kind)[0], grant.subresource]))
        verbs    = grant.verbs
        names    = grant.names
      } if var.secrets || kind != "secrets"
    ]
  ]) }
}

# Deleting a CRD deletes the users' objects, and deleting the state namespace our records. Terraform would do that on
# destroy, and prevent_destroy would block the whole destroy. So both are installed, and never owned.
resource "terraform_data" "crds" {
  count = var.crds == null ? 0 : 1

  triggers_replace = [var.crds.endpoint, var.crds.revision, var.state_namespace]

  provisioner "local-exec" {
    interpreter = ["node", abspath("${path.module}/../../../dist/cli.js")]
    command     = "install"
    environment = {
      RIPPLE_CLUSTER_ENDPOINT = var.crds.endpoint
      RIPPLE_CLUSTER_CA       = var.crds.ca
      RIPPLE_STATE_NAMESPACE  = var.state_namespace
      GOOGLE_CLOUD_PROJECT    = var.crds.project
    }
  }
}

resource "kubernetes_cluster_role_v1" "this" {
  for_each = local.roles

  metadata {
    name   = "${var.name}:${each.key}"
    labels = local.labels
  }

  dynamic "rule" {
    for_each = local.rules[each.key]

    content {
      api_groups     = [rule.value.group]
      resources      = [rule.value.resource]
      verbs          = rule.value.verbs
      resource_names = rule.value.names
    }
  }
}

resource "kubernetes_cluster_role_binding_v1" "this" {
  for_each = var.users

  metadata {
    name   = "${var.name}:${each.key}"
    labels = local.labels
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.this[each.key].metadata[0].name
  }

  dynamic "subject" {
    for_each = each.value

    content {
      api_group = "rbac.authorization.k8s.io"
      kind      = "User"
      name      = subject.value
    }
  }
}

resource "kubernetes_role_binding_v1" "this" {
  for_each = { for binding in local.in_namespaces : "${binding.role} in ${binding.namespace}" => binding }

  metadata {
    name      = "${var.name}:${each.value.role}"
    namespace = each.value.namespace
    labels    = local.labels
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = kubernetes_cluster_role_v1.this[each.value.role].metadata[0].name
  }

  dynamic "subject" {
    for_each = flatten([for name in each.value.functions : var.users[name]])

    content {
      api_group = "rbac.authorization.k8s.io"
      kind      = "User"
      name      = subject.value
    }
  }

  depends_on = [terraform_data.crds]
}
