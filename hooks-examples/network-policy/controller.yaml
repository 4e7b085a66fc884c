apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  name: network-policy
spec:
  # Deleting this controller takes its finalizer off the Services.
  finalizerPolicy: Release
  resources:
    - apiVersion: v1
      resource: services
      annotationSelector:
        matchExpressions:
          - {key: example.com/allow-from, operator: Exists}
  attachments:
    - apiVersion: networking.k8s.io/v1
      resource: networkpolicies
      updateStrategy: {method: InPlace}
  hooks:
    sync:
      webhook:
        url: http://hook.network-policy.svc/sync
    finalize:
      webhook:
        url: http://hook.network-policy.svc/finalize
