mock_data "google_project" {
  defaults = { number = "123456789012" }
}

mock_data "google_container_cluster" {
  defaults = {
    endpoint                 = "192.0.2.1"
    master_auth              = [{ cluster_ca_certificate = "Q0E=", client_certificate = "", client_key = "", client_certificate_config = [] }]
    workload_identity_config = [{ workload_pool = "sample-project.svc.id.goog" }]
    control_plane_endpoints_config = [{
      dns_endpoint_config = [{ endpoint = "gke.invalid", allow_external_traffic = true, enable_k8s_certs_via_dns = false, enable_k8s_tokens_via_dns = false }]
      ip_endpoints_config = []
    }]
  }
}

mock_data "google_storage_bucket" {
  defaults = { location = "EU" }
}

mock_data "google_storage_project_service_account" {
  defaults = { email_address = "storage@gs-project-accounts.iam.gserviceaccount.com" }
}

# The provider checks the shape of these, so random text will not do.
mock_resource "google_service_account" {
  defaults = {
    name   = "projects/sample-project/serviceAccounts/account@sample-project.iam.gserviceaccount.com"
    member = "serviceAccount:account@sample-project.iam.gserviceaccount.com"
  }
}

mock_resource "google_logging_project_sink" {
  defaults = { writer_identity = "serviceAccount:service-123456789012@gcp-sa-logging.iam.gserviceaccount.com" }
}
