apiVersion: app.example.com/v1alpha1
kind: AppService
metadata:
  name: storefront
spec:
  image: nginx:1.27
  size: 2
  servicePort: 8080
