apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: website
spec:
  generateSelector: true
  parentResource:
    apiVersion: example.com/v1
    resource: websites
  childResources:
    - apiVersion: v1
      resource: configmaps
      updateStrategy: {method: InPlace}
    - apiVersion: apps/v1
      resource: deployments
      updateStrategy: {method: InPlace}
    - apiVersion: v1
      resource: services
      updateStrategy: {method: InPlace}
  hooks:
    sync:
      webhook:
        url: http://hook.website.svc/sync
