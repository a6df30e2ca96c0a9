# With this in its config.yml, a CNCF distribution registry reports each push to ingest.
notifications:
  endpoints:
    - name: kube-ripple
      url: https://ripple.example.com/ingest/registry
      headers: { Authorization: [Bearer INGEST_TOKEN] }
      timeout: 60s
      threshold: 5
      backoff: 1s
