# Written by `npm run generate`. Do not edit.
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: replicatedconfigmaps.repl.k8s.isenberg.us
    spec:
      group: repl.k8s.isenberg.us
      scope: Cluster
      names:
        kind: ReplicatedConfigMap
        plural: replicatedconfigmaps
        singular: replicatedconfigmap
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              x-kubernetes-preserve-unknown-fields: true
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: artifacts.kube-ripple.dev
    spec:
      group: kube-ripple.dev
      scope: Namespaced
      names:
        kind: Artifact
        plural: artifacts
        singular: artifact
      versions:
        - name: v1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - name: Age
              type: date
              jsonPath: .metadata.creationTimestamp
          schema:
            openAPIV3Schema:
              type: object
              x-kubernetes-preserve-unknown-fields: true
