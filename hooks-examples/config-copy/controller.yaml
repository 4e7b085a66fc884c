apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: config-copy
spec:
  generateSelector: true
  parentResource:
    apiVersion: example.com/v1
    resource: configcopies
  childResources:
    - apiVersion: v1
      resource: configmaps
      updateStrategy: {method: InPlace}
  hooks:
    sync:
      webhook:
        url: http://hook.config-copy.svc/sync
    customize:
      webhook:
        url: http://hook.config-copy.svc/customize
