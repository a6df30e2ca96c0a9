variable "project_id" {
  description = "The project of the cluster. Everything is created in it."
  type        = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project_id))
    error_message = "project_id must be a project's ID, such as my-project, not its name or number."
  }
}

variable "region" {
  description = "Where the functions run. Choose the cluster's region."
  type        = string

  validation {
    condition     = can(regex(local.region_pattern, var.region))
    error_message = "region must be a region, such as europe-west1, not a zone."
  }
}

variable "cluster" {
  description = "The existing GKE cluster. endpoint is how the functions reach it: dns, or ip (then a private cluster needs vpc_connector)."
  type = object({
    name          = string
    location      = string
    endpoint      = optional(string, "dns")
    vpc_connector = optional(string)
  })

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,39}$", var.cluster.name)) && can(regex("^[a-z]+-[a-z]+[0-9]+(-[a-z])?$", var.cluster.location))
    error_message = "cluster.name must be the cluster's short name, and cluster.location its region or zone."
  }

  validation {
    condition     = contains(["dns", "ip"], var.cluster.endpoint)
    error_message = "cluster.endpoint must be dns or ip."
  }
}

variable "name" {
  description = "The prefix of every resource's name. Give each cluster of a project its own."
  type        = string
  default     = "kube-ripple"

  validation {
    # A service account's ID has at most 30 characters, and a bucket's or topic's name may not start with goog.
    condition     = can(regex("^[a-z][a-z0-9-]{0,18}[a-z0-9]$", var.name)) && !startswith(var.name, "goog")
    error_message = "name must be 2 to 20 lower-case letters, digits and hyphens, and not start with goog."
  }
}

variable "feed" {
  description = "Where changes come from: audit_log (nothing runs in the cluster) or forwarder (faster, and sees status)."
  type        = string
  default     = "audit_log"

  validation {
    condition     = contains(["audit_log", "forwarder"], var.feed)
    error_message = "feed must be audit_log or forwarder."
  }
}

variable "forwarder_namespace" {
  description = "With the forwarder feed: the namespace in which you install the chart."
  type        = string
  default     = "kube-ripple"

  validation {
    condition     = can(regex(local.namespace_pattern, var.forwarder_namespace))
    error_message = "forwarder_namespace must be the name of a namespace."
  }
}

variable "secrets" {
  description = "Whether Secrets are replicated, versioned and bound. If false, no role mentions them."
  type        = bool
  default     = true
}

variable "referrers" {
  description = "More kinds to bind, as plural.group. They are added to the roles and the sink filters."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for kind in var.referrers : can(regex(local.kind_pattern, kind))])
    error_message = "Write each of referrers as plural.group in lower case, such as widgets.example.com."
  }
}

variable "settings" {
  description = "Other keys of kube-ripple's config, for every function: { dryRun = true, namespaces = [\"team-*\"] }."
  type        = any
  default     = {}

  validation {
    condition     = try(length(setsubtract(keys(var.settings), local.free_settings)) == 0, false)
    error_message = "settings takes only these keys: ${join(", ", local.free_settings)}. The module sets the others from its variables."
  }
}

variable "timers" {
  description = <<-TEXT
    Timers in Cloud Tasks bring work that falls due later, such as a rollout's next step. With null, it waits for a sweep,
    and so does a rollback. Set region if Cloud Tasks is not offered in the functions' own. queue is the queue's name.
    With deploy, a deploy that waits for pods goes on by timer too, and not by redelivery.
  TEXT
  type = object({
    region = optional(string)
    queue  = optional(string)
    deploy = optional(bool, false)
  })
  default = {}

  validation {
    condition     = can(regex(local.region_pattern, coalesce(try(var.timers.region, null), "europe-west1")))
    error_message = "timers.region must be a region, such as europe-west1, not a zone."
  }

  validation {
    condition     = can(regex("^[A-Za-z0-9-]{1,100}$", coalesce(try(var.timers.queue, null), var.name)))
    error_message = "timers.queue must be a name of at most 100 letters, digits and hyphens, not a path."
  }
}

variable "sweep_schedule" {
  description = "When a sweep repairs missed events and prunes versions, in cron format (UTC)."
  type        = string
  default     = "*/5 * * * *"

  validation {
    condition     = can(regex("^\\S+( +\\S+){4}$", var.sweep_schedule))
    error_message = "sweep_schedule must have five cron fields, such as */5 * * * *."
  }
}

variable "scheduler_region" {
  description = "Where the sweeps' jobs are kept, if Cloud Scheduler is not offered in region. Any region will do."
  type        = string
  default     = null

  validation {
    condition     = var.scheduler_region == null || can(regex(local.region_pattern, var.scheduler_region))
    error_message = "scheduler_region must be a region, such as europe-west1, not a zone."
  }
}

variable "propagation_wait" {
  description = "How long an apply waits for new APIs, service agents and grants to take effect before it uses them."
  type        = string
  default     = "120s"

  validation {
    condition     = can(regex("^[0-9]+[sm]$", var.propagation_wait))
    error_message = "propagation_wait must be whole seconds or minutes, such as 120s or 5m."
  }
}

variable "scaling" {
  description = "The size of each function. max_instances times concurrency caps its load on the API server."
  type = object({
    max_instances = optional(number, 3)
    concurrency   = optional(number, 8)
    memory        = optional(string, "512Mi")
  })
  default = {}

  validation {
    condition     = alltrue([for count in [var.scaling.max_instances, var.scaling.concurrency] : count >= 1 && count <= 1000 && floor(count) == count])
    error_message = "scaling.max_instances and scaling.concurrency must be whole numbers from 1 to 1000."
  }

  validation {
    condition     = contains(["256Mi", "512Mi", "1Gi", "2Gi", "4Gi"], var.scaling.memory)
    error_message = "scaling.memory must be 256Mi, 512Mi, 1Gi, 2Gi or 4Gi."
  }
}

variable "alerts" {
  description = "Alerts for a growing backlog and for failing sweeps; unless outcomes is false, also for what is blocked, behind, halted or rolled back. channels are the IDs of notification channels."
  type = object({
    enabled         = optional(bool, true)
    channels        = optional(list(string), [])
    backlog_seconds = optional(number, 900)
    outcomes        = optional(bool, true)
  })
  default = {}

  validation {
    condition     = var.alerts.backlog_seconds >= 60
    error_message = "alerts.backlog_seconds must be at least 60."
  }

  validation {
    condition     = !var.alerts.enabled || !var.alerts.outcomes || contains(["debug", "info"], try(coalesce(var.settings.logLevel), "info"))
    error_message = "alerts.outcomes goes by a log line of the level info: remove settings.logLevel, or set alerts.outcomes = false."
  }
}

variable "source_zip" {
  description = "The functions' source. Default: dist/functions.zip of the package that holds this module."
  type        = string
  default     = null

  validation {
    condition     = fileexists(coalesce(var.source_zip, "${path.module}/../dist/functions.zip"))
    error_message = "The functions' zip is missing. In a checkout, run `npm run zip`; or set source_zip."
  }
}

variable "install_crds" {
  description = "Run `kube-ripple install` and `move-state` during apply, which needs Node.js and Application Default Credentials. If false, run the first before it and the second after."
  type        = bool
  default     = true
}

variable "enable_apis" {
  description = "Enable the APIs that the module needs. They are never disabled again."
  type        = bool
  default     = true
}

variable "labels" {
  description = "Labels for every resource that takes them."
  type        = map(string)
  default     = {}
}
