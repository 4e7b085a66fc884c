apiVersion: metacontroller.k8s.io/v1alpha1
kind: DecoratorController
metadata:
  name: pull-secret
spec:
  resources:
    - apiVersion: v1
      resource: namespaces
      labelSelector:
        matchLabels: {example.com/pull-secret: "true"}
  attachments:
    - {apiVersion: v1, resource: secrets, updateStrategy: {method: InPlace}}
  # The default ServiceAccount is Kubernetes' own, so it cannot be an attachment.
  patchResources:
    - {apiVersion: v1, resource: serviceaccounts}
  hooks:
    sync:
      webhook:
        url: http://hook.pull-secret.svc/sync
    finalize:
      webhook:
        url: http://hook.pull-secret.svc/finalize
    customize:
      webhook:
        url: http://hook.pull-secret.svc/customize
