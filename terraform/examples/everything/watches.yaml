- group: app.example.com
  version: v1alpha1
  kind: AppService
  playbook: /opt/ansible/playbook.yml
