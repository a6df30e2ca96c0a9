# Every container in shop-eu that runs this repository gets this reference.
apiVersion: kube-ripple.dev/v1
kind: Artifact
metadata:
  name: web
  namespace: shop-eu
spec:
  type: docker/image
  name: registry.example.com/shop/web
  reference: registry.example.com/shop/web:1.4.2
