apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appservices.app.example.com
spec:
  group: app.example.com
  scope: Namespaced
  names:
    kind: AppService
    plural: appservices
    singular: appservice
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: { type: string }
                size: { type: integer, minimum: 0, default: 1 }
                servicePort: { type: integer, minimum: 1, maximum: 65535, default: 80 }
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
