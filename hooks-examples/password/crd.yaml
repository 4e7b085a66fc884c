apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: passwords.example.com
spec:
  group: example.com
  names: {kind: Password, plural: passwords}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: boolean, jsonPath: .status.ready}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [username]
              properties:
                username: {type: string, minLength: 1}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
