- version: v1alpha1
  group: app.example.com
  kind: AppService
  sink: http://127.0.0.1:8090/
  ignorePaths:
    - metadata.annotations.example.com/last-seen
