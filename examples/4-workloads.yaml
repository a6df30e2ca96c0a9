# Ordinary Deployments: they name web-conf, and never a version of it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop-eu
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web
          envFrom:
            - configMapRef: { name: web-conf }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop-us
  annotations:
    # A dependent of this owner, which is asked to reconcile when the Deployment changes.
    operator-sdk/primary-resource: hub/storefront
    operator-sdk/primary-resource-type: AppService.app.example.com
    # Owned workloads are left alone unless they ask.
    kube-ripple.dev/bind: reference
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4.1
          envFrom:
            - configMapRef: { name: web-conf }
