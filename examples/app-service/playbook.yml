# `image`, `size` and `service_port` come from the AppService's spec.
# Neither object names its owner: kube-ripple adds that as they are created.
- name: Run an AppService
  hosts: localhost
  gather_facts: false
  vars:
    app_labels:
      app.kubernetes.io/name: '{{ ansible_operator_meta.name }}'
    app_metadata:
      name: '{{ ansible_operator_meta.name }}'
      namespace: '{{ ansible_operator_meta.namespace }}'
      labels: '{{ app_labels }}'
  tasks:
    - name: Keep its Deployment and its Service
      kubernetes.core.k8s:
        definition:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: '{{ app_metadata }}'
            spec:
              replicas: '{{ size }}'
              selector:
                matchLabels: '{{ app_labels }}'
              template:
                metadata:
                  labels: '{{ app_labels }}'
                spec:
                  containers:
                    - name: app
                      image: '{{ image }}'
          - apiVersion: v1
            kind: Service
            metadata: '{{ app_metadata }}'
            spec:
              selector: '{{ app_labels }}'
              ports:
                - name: http
                  port: '{{ service_port }}'
                  targetPort: 80
