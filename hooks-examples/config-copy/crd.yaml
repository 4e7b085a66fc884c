apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: configcopies.example.com
spec:
  group: example.com
  names: {kind: ConfigCopy, plural: configcopies}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Copies, type: integer, jsonPath: .status.copies}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [source, namespaceLabels]
              properties:
                source:
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, minLength: 1}
                    name: {type: string, minLength: 1}
                namespaceLabels:
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
