apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.com
spec:
  group: example.com
  names: {kind: WebApp, plural: webapps}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Why, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, passwordSecret]
              properties:
                image:
                  description: It serves HTTP on port 8080, and migrates the database when given the argument migrate.
                  type: string
                  minLength: 1
                passwordSecret:
                  description: A Secret whose key password is the database's.
                  type: string
                  minLength: 1
                replicas: {type: integer, minimum: 0, default: 2}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
