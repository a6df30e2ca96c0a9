# Copied to each shop namespace, and versioned there.
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-conf
  namespace: hub
  annotations:
    kube-ripple.dev/replicate-to: shop-*
    kapp.k14s.io/versioned: ''
data:
  greeting: hello
---
apiVersion: repl.k8s.isenberg.us/v1
kind: ReplicatedConfigMap
metadata:
  name: company
spec:
  data:
    support: help@example.com
