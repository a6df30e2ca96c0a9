locals {
  # Eventarc names the subscriptions of triggers, so those are watched through our topics.
  backlogs = merge(
    { topic = { metric = "oldest_unacked_message_age_by_region", names = [for topic in google_pubsub_topic.this : topic.name] } },
    { for kind in length(local.pushes) > 0 ? ["subscription"] : [] : kind => {
      metric = "oldest_unacked_message_age", names = [for push in google_pubsub_subscription.push : push.name]
    } },
  )
}

resource "google_monitoring_alert_policy" "backlog" {
  count = var.alerts.enabled ? 1 : 0

  project               = var.project_id
  display_name          = "${var.name}: events are waiting"
  combiner              = "OR"
  notification_channels = var.alerts.channels
  user_labels           = var.labels

  dynamic "conditions" {
    for_each = local.backlogs

    content {
      display_name = "The oldest event of a ${conditions.key} is over ${var.alerts.backlog_seconds} s old"

      condition_threshold {
        comparison      = "COMPARISON_GT"
        threshold_value = var.alerts.backlog_seconds
        duration        = "300s"
        filter = join(" AND ", [
          "resource.type = \"pubsub_${conditions.key}\"",
          "metric.type = \"pubsub.googleapis.com/${conditions.key}/${conditions.value.metric}\"",
          "resource.labels.${conditions.key}_id = one_of(${join(", ", formatlist("%q", conditions.value.names))})",
        ])

        aggregations {
          alignment_period   = "60s"
          per_series_aligner = "ALIGN_MAX"
        }
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "A function keeps failing, or cannot keep up. Its log says why it asks for redelivery: most often the API server is out of reach, or RBAC lacks a kind. If it logs no errors, raise `scaling.max_instances`."
  }
}

resource "google_monitoring_alert_policy" "sweep" {
  count = var.alerts.enabled ? 1 : 0

  project               = var.project_id
  display_name          = "${var.name}: a sweep failed"
  combiner              = "OR"
  notification_channels = var.alerts.channels
  user_labels           = var.labels

  conditions {
    display_name = "A function logged a failed sweep"

    condition_matched_log {
      filter = <<-FILTER
        resource.type="cloud_run_revision"
        resource.labels.service_name=~"^${var.name}-(${join("|", local.controllers)})$"
        jsonPayload.sweep="failed"
      FILTER
    }
  }

  alert_strategy {
    auto_close = "3600s"

    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = "While sweeps fail, a missed event is not repaired and old versions are not pruned. The function's next log lines name the objects."
  }

  depends_on = [google_project_service.this]
}

locals {
  # The conditions of the chart's rules. A function has no page to scrape, so each sweep logs its figures.
  outcomes = {
    blocked = {
      title = "objects are blocked", figure = "blocked", above = 0, severity = "WARNING"
      help  = "They do not get changes until somebody acts. `kube-ripple status -A` names them, and the fix."
    }
    behind = {
      title = "an object is behind", figure = "behindSeconds", above = 900, severity = "WARNING"
      help  = "A change that should arrive by itself has not, in 15 minutes. `kube-ripple status -A` says what it waits for."
    }
    halted = {
      title = "a rollout has halted", figure = "halted", above = 0, severity = "CRITICAL"
      help  = "Its first targets may still run the bad change. `kubectl get stagedrollouts -A -o wide` says why."
    }
    rolled_back = {
      title = "a change was rolled back", figure = "rolledBack", above = 0, severity = "WARNING"
      help  = "The source still holds the change that failed. `kubectl get stagedrollouts -A -o wide` says why."
    }
    unnotified = {
      title = "a receiver takes no notifications", figure = "unnotifiedSeconds", above = 900, severity = "WARNING"
      help  = "They are kept for a day. The function's log has the receiver's answer."
    }
  }
}

# A policy that matches logs may have only that one condition.
resource "google_monitoring_alert_policy" "outcome" {
  for_each = { for name, outcome in local.outcomes : name => outcome if var.alerts.enabled && var.alerts.outcomes }

  project               = var.project_id
  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  severity              = each.value.severity
  notification_channels = var.alerts.channels
  user_labels           = var.labels

  conditions {
    display_name = "A sweep found that ${each.value.title}"

    condition_matched_log {
      filter = join(" AND ", [
        "resource.type=\"cloud_run_revision\"",
        "resource.labels.service_name=~\"^${var.name}-(${join("|", local.controllers)})$\"",
        "jsonPayload.census.${each.value.figure}>${each.value.above}",
      ])
    }
  }

  alert_strategy {
    auto_close = "3600s"

    notification_rate_limit {
      period = "3600s"
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = each.value.help
  }

  depends_on = [google_project_service.this]
}
