apiVersion: metacontroller.k8s.io/v1alpha1
kind: CompositeController
metadata:
  name: web-app
spec:
  generateSelector: true
  parentResource:
    apiVersion: example.com/v1
    resource: webapps
    syncedCondition: true
    readyCondition: true
  childResources:
    - {apiVersion: v1, resource: services, updateStrategy: {method: InPlace}}
    - {apiVersion: apps/v1, resource: statefulsets, updateStrategy: {method: InPlace}}
    - {apiVersion: apps/v1, resource: deployments, updateStrategy: {method: InPlace}}
    # Each upgrade deletes the last migration's Job, which is no reason for alarm.
    - {apiVersion: batch/v1, resource: jobs, ignoreDeletionLimit: true}
  deletionLimit: {count: 5, windowSeconds: 600}
  hooks:
    sync:
      webhook:
        url: http://hook.web-app.svc/sync
    # Without it, the garbage collector would delete all children at once.
    finalize:
      webhook:
        url: http://hook.web-app.svc/finalize
