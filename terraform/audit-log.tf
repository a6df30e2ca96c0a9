locals {
  followed = { for name in local.controllers : name => [
    for kind in distinct(flatten([
      for entry in yamldecode(file("${path.module}/generated/followed.yaml"))[name] : lookup(local.kinds, entry.resource, [entry.resource])
    ])) : kind if var.secrets || kind != "secrets"
  ] }

  # An entry's resourceName is GROUP/VERSION[/namespaces/NS]/PLURAL[/NAME[/SUBRESOURCE]].
  kind_patterns = { for kind in distinct(concat(flatten(values(local.followed)), [local.names.pauseSwitch.resource])) : kind => format(
    "%s/[^/]+/(namespaces/[^/]+/)?%s",
    coalesce(join("[.]", slice(split(".", kind), 1, length(split(".", kind)))), "core"),
    split(".", kind)[0],
  ) }

  # Subresources are most of the noise. But an owner cares that a dependent was scaled or changed state, and
  # workloads follow an Artifact's status.
  name_pattern = { for name, kinds in local.followed : name => { for kind in kinds : kind =>
    name == "requeue" || (kind == "artifacts.kube-ripple.dev" && name != "replicate") ? "(/[^/]+(/(scale|status))?)?" : "(/[^/]+)?"
  } }

  pause_pattern = "${local.kind_patterns[local.names.pauseSwitch.resource]}/${replace(local.names.pauseSwitch.name, ".", "[.]")}"
  patterns = { for name, kinds in local.followed : name => concat(
    [for kind in kinds : "${local.kind_patterns[kind]}${local.name_pattern[name][kind]}"], [local.pause_pattern],
  ) }

  # The last line drops the leader locks and status that GKE's own components rewrite every few seconds.
  sink_filters = { for name in local.controllers : name => <<-FILTER
    log_id("cloudaudit.googleapis.com/activity")
    resource.type="k8s_cluster"
    resource.labels.location="${var.cluster.location}"
    resource.labels.cluster_name="${var.cluster.name}"
    protoPayload.serviceName="k8s.io"
    protoPayload.methodName=~"[.](create|update|patch|delete|deletecollection)$"
    (${join(" OR ", formatlist("protoPayload.resourceName=~\"^%s$\"", local.patterns[name]))})
    NOT protoPayload.status.code>0
    NOT labels."command.gke.io/dryRun":*
    NOT (protoPayload.methodName=~"[.]configmaps[.](update|patch)$" AND protoPayload.resourceName=~"^core/v1/namespaces/kube-system/" AND protoPayload.authenticationInfo.principalEmail=~"^system:")
  FILTER
  }
}

resource "google_logging_project_sink" "this" {
  for_each = var.feed == "audit_log" ? local.controllers : []

  project                = var.project_id
  name                   = "${var.name}-${each.key}"
  description            = "The changes in ${var.cluster.name} that concern kube-ripple's ${each.key} function"
  destination            = "pubsub.googleapis.com/${google_pubsub_topic.this[each.key].id}"
  filter                 = local.sink_filters[each.key]
  unique_writer_identity = true
}
