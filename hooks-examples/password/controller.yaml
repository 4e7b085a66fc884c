apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: password
spec:
  generateSelector: true
  parentResource:
    apiVersion: example.com/v1
    resource: passwords
  childResources:
    - apiVersion: v1
      resource: secrets
      updateStrategy: {method: InPlace}
      # The Secret outlives its Password, and a new Password of the same name finds it again.
      deletionPolicy: Retain
  hooks:
    sync:
      webhook:
        url: http://hook.password.svc/sync
