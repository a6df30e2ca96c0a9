terraform {
  required_providers {
    google     = { source = "hashicorp/google" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "project_id" {
  description = "The project of the cluster."
  type        = string
}

variable "region" {
  description = "The region of the cluster."
  type        = string
}

variable "cluster_name" {
  description = "The name of a regional cluster whose DNS endpoint takes traffic."
  type        = string
}

provider "google" {
  project = var.project_id
}

data "google_client_config" "this" {}

data "google_container_cluster" "this" {
  name     = var.cluster_name
  location = var.region
}

provider "kubernetes" {
  host  = "https://${data.google_container_cluster.this.control_plane_endpoints_config[0].dns_endpoint_config[0].endpoint}"
  token = data.google_client_config.this.access_token
}
