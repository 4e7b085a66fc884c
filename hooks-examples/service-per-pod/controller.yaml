apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  name: service-per-pod
spec:
  # Deleting this controller takes its finalizer off the StatefulSets, and leaves the Services.
  finalizerPolicy: Release
  resources:
    - apiVersion: apps/v1
      resource: statefulsets
      ignoreStatusChanges: true
      annotationSelector:
        matchAnnotations: {example.com/service-per-pod: "true"}
  attachments:
    - apiVersion: v1
      resource: services
      updateStrategy: {method: InPlace}
      # A Service that already has a Pod's name is taken over, and keeps its UID and address.
      adoptionPolicy: IfUnowned
  hooks:
    sync:
      webhook:
        url: http://hook.service-per-pod.svc/sync
    finalize:
      webhook:
        url: http://hook.service-per-pod.svc/finalize
