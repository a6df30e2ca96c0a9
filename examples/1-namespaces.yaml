apiVersion: v1
kind: Namespace
metadata:
  name: hub
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-eu
  labels:
    rcm-sync: 'true' # gets every ReplicatedConfigMap
  annotations:
    kube-ripple.dev/accept-from: hub # agrees to copies from hub
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-us
  labels:
    rcm-sync: 'true'
  annotations:
    kube-ripple.dev/accept-from: hub
